"""Zarr v3 and v2 for NumPy, on zarr.h. It follows zarr-python's spelling, so `import zarrh as zarr` is often all that a
program needs. Any number of threads and processes may write and append, and need no lock."""

import os
import threading

from . import _native, codecs, errors, storage
from ._layout import Layout
from .api import (
    array,
    consolidate_metadata,
    create,
    create_array,
    create_dataset,
    create_group,
    empty,
    empty_like,
    from_array,
    full,
    full_like,
    group,
    load,
    ones,
    ones_like,
    open,
    open_array,
    open_consolidated,
    open_dataset,
    open_group,
    save,
    save_array,
    save_group,
    zeros,
    zeros_like,
)
from .arrays import Array
from .attributes import Attributes
from .datasets import Dataset, Variable
from .groups import Group

__version__: str = _native.VERSION
libraries: tuple[str, ...] = tuple(_native.LIBRARIES.split())
"""Those that were found when the package was built, such as "zstd" and "curl"."""

__all__ = [
    "Array",
    "Attributes",
    "Dataset",
    "Group",
    "Layout",
    "Variable",
    "array",
    "codecs",
    "consolidate_metadata",
    "create",
    "create_array",
    "create_dataset",
    "create_group",
    "empty",
    "empty_like",
    "errors",
    "from_array",
    "full",
    "full_like",
    "group",
    "libraries",
    "load",
    "ones",
    "ones_like",
    "open",
    "open_array",
    "open_consolidated",
    "open_dataset",
    "open_group",
    "save",
    "save_array",
    "save_group",
    "storage",
    "zeros",
    "zeros_like",
]

_native.set_main_thread(threading.main_thread().ident)
os.register_at_fork(
    before=_native.before_fork,
    after_in_parent=_native.after_fork_in_parent,
    after_in_child=_native.after_fork_in_child,
)
