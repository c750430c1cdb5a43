"""Casts what a user assigns as NumPy would, but refuses where NumPy would silently store something else."""

import math

import numpy as np

from ._dtypes import DType, Values
from .errors import ValueOverflowError


def _check_integers(source: Values, dtype: DType, where: str) -> None:
    limits = np.iinfo(dtype)
    for value in np.array([source.min(), source.max()], source.dtype).tolist():
        if not (math.isfinite(value) and limits.min <= int(value) <= limits.max):
            raise ValueOverflowError(f"{where}: {value} does not fit {dtype}")


def _check_text(source: Values, dtype: DType, where: str) -> None:
    text = source if source.dtype.kind in "SUT" else source.astype(dtype.kind)
    longest = np.strings.str_len(text).max()
    if longest > dtype.itemsize // (4 if dtype.kind == "U" else 1):
        raise ValueOverflowError(f"{where}: text of length {longest} does not fit {dtype}")


def _check_times(source: Values, dtype: DType, where: str) -> None:
    if dtype.kind != source.dtype.kind:
        raise TypeError(f"{where}: {source.dtype} cannot be stored as {dtype}; convert it to the unit that you mean")
    is_finer = np.can_cast(source.dtype, dtype)
    if is_finer and not np.array_equal(source.astype(dtype).astype(source.dtype), source, equal_nan=True):
        raise ValueOverflowError(f"{where}: a time is beyond the range of {dtype}")


def _check(source: Values, dtype: DType, where: str) -> None:
    kind = source.dtype.kind
    if source.size == 0 or source.dtype == dtype:
        return
    if dtype.names is not None:
        for ours, theirs in zip(dtype.names, source.dtype.names or (), strict=False):
            _check(source[theirs], dtype[ours].base, f"{where}, field {ours}")
    elif kind == "c" and dtype.kind in "iuf":
        if source.imag.any():
            raise ValueOverflowError(f"{where}: {dtype} cannot hold an imaginary part")
        _check(source.real, dtype, where)
    elif kind in "iuf" and dtype.kind in "iu" and not np.can_cast(source.dtype, dtype):
        _check_integers(source, dtype, where)
    elif dtype.kind in "SU":
        _check_text(source, dtype, where)
    elif kind in "Mm" and dtype.kind != "T":
        _check_times(source, dtype, where)
    elif kind == "O" and dtype.kind == "T" and not all(isinstance(item, str) for item in source.flat):
        raise TypeError(f"{where}: every value must be a str")


def cast(value: object, dtype: DType, where: str) -> Values:
    """Copies nothing if the value has that type already. `where` starts a message."""
    if np.ma.is_masked(value):
        raise ValueError(f"{where}: the mask would be lost; call filled() first")
    if dtype.kind == "O":
        items = np.asarray(value, dtype)
        if not all(isinstance(item, bytes) for item in items.flat):
            raise TypeError(f"{where}: every value must be bytes")
        return items
    if dtype.names is not None and isinstance(value, (list, tuple)):
        return np.asarray(value, dtype)
    source = np.asarray(value)
    if isinstance(value, (list, tuple)) and source.size and source.dtype.kind == "f" and dtype.kind in "iu":
        _check_integers(np.asarray(value, object), dtype, where)  # As floats, large integers would be rounded.
    else:
        _check(source, dtype, where)
    if source.dtype.kind == "c" and dtype.kind in "iuf":
        return source.real.astype(dtype)
    # A list is converted item by item, since their common type may be less exact than ours.
    return np.asarray(value if isinstance(value, (list, tuple, str)) else source, dtype)
