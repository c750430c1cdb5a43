"""The functions that open and create, in zarr-python's spelling."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Unpack

import numpy as np

from . import _native
from ._layout import Layout, Shape, writes_empty_chunks
from ._place import ADD_VARIABLES, FAIL_IF_EXISTS, OPEN_ANY_SHAPE, OPEN_EXISTING, OVERWRITE, Place
from .arrays import Array
from .attributes import to_json
from .datasets import Dataset, declare
from .errors import NodeNotFoundError, NodeTypeError
from .groups import Group, filled_with_zero, format_for, new_array, new_group, open_node, to_values
from .storage import StoreLike, to_store

Mode = Literal["r", "r+", "a", "w", "w-"]
"""Read; read and write; open or create; create or replace; create or fail."""
StorageOptions = Mapping[str, Any] | None
_COPY_BYTES = 64 << 20


def _place(store: StoreLike, path: str | None, mode: str, storage_options: StorageOptions) -> Place:
    if mode not in ("r", "r+", "a", "w", "w-"):
        raise ValueError(f"mode must be 'r', 'r+', 'a', 'w' or 'w-', not {mode!r}")
    opened = to_store(store, mode, storage_options)
    return Place(opened, "", mode == "r" or opened.read_only).below(path)


def _exists(place: Place, mode: str) -> bool:
    """Whether a node that may be kept is there. In the modes that need one, its absence is an error."""
    try:
        return mode not in ("w", "w-") and bool(place.read_node())
    except NodeNotFoundError:
        if mode != "a" or place.read_only:
            raise
        return False


def create_array(
    store: StoreLike,
    *,
    name: str | None = None,
    shape: Shape | None = None,
    dtype: object = None,
    data: object = None,
    zarr_format: Literal[2, 3] | None = None,
    storage_options: StorageOptions = None,
    overwrite: bool = False,
    **layout: Unpack[Layout],
) -> Array:
    """Creates an array from a shape and a type, or from data, and the groups above it."""
    place = _place(store, name, "w-", storage_options)
    return new_array(place, shape, dtype, data, zarr_format, OVERWRITE if overwrite else FAIL_IF_EXISTS, layout)


def _open_array(
    place: Place, mode: str, shape: Shape | None, dtype: object, zarr_format: int | None, layout: Layout
) -> Array:
    if (mode == "a" and shape is None) or _exists(place, mode):
        return Array(place, None, writes_empty_chunks(layout))
    if_exists = {"a": OPEN_ANY_SHAPE, "w": OVERWRITE, "w-": FAIL_IF_EXISTS}[mode]
    return new_array(place, shape, dtype, None, zarr_format, if_exists, layout)


def open_array(
    store: StoreLike = None,
    *,
    mode: Mode = "a",
    path: str | None = None,
    shape: Shape | None = None,
    dtype: object = None,
    zarr_format: Literal[2, 3] | None = None,
    storage_options: StorageOptions = None,
    **layout: Unpack[Layout],
) -> Array:
    """With a shape it may create the array. Of processes that race, one does so and all get that one."""
    return _open_array(_place(store, path, mode, storage_options), mode, shape, dtype, zarr_format, layout)


def _open_group(place: Place, mode: str, zarr_format: int | None, attributes: Mapping[str, Any] | None) -> Group:
    if not _exists(place, mode):
        return new_group(
            place, zarr_format, {"a": OPEN_EXISTING, "w": OVERWRITE, "w-": FAIL_IF_EXISTS}[mode], attributes
        )
    if not place.read_node()[0]:
        raise NodeTypeError(f"{place}: this is an array, not a group")
    return Group(place)


def open_group(
    store: StoreLike = None,
    *,
    mode: Mode = "a",
    path: str | None = None,
    zarr_format: Literal[2, 3] | None = None,
    attributes: Mapping[str, Any] | None = None,
    storage_options: StorageOptions = None,
    use_consolidated: bool | None = None,
) -> Group:
    """`use_consolidated` changes nothing: nodes are always read as they are stored now."""
    return _open_group(_place(store, path, mode, storage_options), mode, zarr_format, attributes)


def open(
    store: StoreLike = None,
    *,
    mode: Mode | None = None,
    path: str | None = None,
    shape: Shape | None = None,
    dtype: object = None,
    zarr_format: Literal[2, 3] | None = None,
    storage_options: StorageOptions = None,
    **layout: Unpack[Layout],
) -> Any:  # noqa: ANN401
    """Opens an Array or a Group. What it creates is an array if there is a shape, and else a group."""
    mode = mode or "a"
    place = _place(store, path, mode, storage_options)
    if _exists(place, mode):
        return open_node(place, writes_empty_chunks(layout))
    if shape is not None:
        return _open_array(place, mode, shape, dtype, zarr_format, layout)
    if dtype is not None or layout.keys() - {"attributes"}:
        raise ValueError("a new array needs a shape")
    return _open_group(place, mode, zarr_format, layout.get("attributes"))


def create_group(store: StoreLike, *, overwrite: bool = False, **options: Any) -> Group:  # noqa: ANN401
    """Takes the options of open_group."""
    return open_group(store, mode="w" if overwrite else "w-", **options)


def group(store: StoreLike = None, *, overwrite: bool = False, **options: Any) -> Group:  # noqa: ANN401
    """Takes the options of open_group."""
    return open_group(store, mode="w" if overwrite else "a", **options)


def open_consolidated(store: StoreLike, *, mode: Mode = "r+", **options: Any) -> Group:  # noqa: ANN401
    """Takes the options of open_group."""
    return open_group(store, mode=mode, **options)


def consolidate_metadata(store: StoreLike, path: str | None = None, *, storage_options: StorageOptions = None) -> Group:
    """Gives the group a copy of all the metadata below it, for xarray. Every later change keeps that current."""
    place = _place(store, path, "r+", storage_options)
    _native.consolidate(*place.to_change())
    return Group(place)


def create(shape: Shape, *, store: StoreLike = None, path: str | None = None, **options: Any) -> Array:  # noqa: ANN401
    """Takes the options of create_array. Without a store, the array is in memory."""
    return create_array(store, name=path, shape=shape, **options)


def full(shape: Shape, fill_value: object, **options: Any) -> Array:  # noqa: ANN401
    return create(shape, fill_value=fill_value, **options)


def ones(shape: Shape, **options: Any) -> Array:  # noqa: ANN401
    return full(shape, 1, **options)


def zeros(shape: Shape, **options: Any) -> Array:  # noqa: ANN401
    return create(shape, **filled_with_zero(options))


empty = create


def array(data: object, *, store: StoreLike = None, path: str | None = None, **options: Any) -> Array:  # noqa: ANN401
    """Takes the options of create_array. Without a store, the array is in memory."""
    return create_array(store, name=path, data=data, **options)


def _like(model: Any, options: Mapping[str, Any]) -> dict[str, Any]:  # noqa: ANN401
    """Adds to the options of create_array what they leave open. Codecs are kept only within a format."""
    model = model if hasattr(model, "shape") and hasattr(model, "dtype") else np.asarray(model)
    kept = {"shape": model.shape, "dtype": model.dtype}
    given = {name: value for name, value in options.items() if not (isinstance(value, str) and value == "keep")}
    if not isinstance(model, Array):
        return kept | given
    kept["dtype"] = bytes if model.dtype.kind == "O" else model.dtype
    given["zarr_format"] = given.get("zarr_format") or model._format
    kept |= {"chunks": model.chunks, "shards": model.shards if given["zarr_format"] == 3 else None}
    if "dtype" not in given:
        kept["fill_value"] = model.fill_value
    if given["zarr_format"] == model._format and "dtype" not in given:
        kept |= {"filters": model.filters, "serializer": model.serializer or "auto", "order": model.order}
        kept["compressors"] = given.get("compressor", model.compressors)
    return kept | given


def empty_like(a: object, **options: Any) -> Array:  # noqa: ANN401
    """Has the shape and the type of `a`, and of an Array also the chunks, the codecs and the fill value. Takes the
    options of create."""
    return create(**_like(a, options))


def full_like(a: object, **options: Any) -> Array:  # noqa: ANN401
    return full(**_like(a, options))


def ones_like(a: object, **options: Any) -> Array:  # noqa: ANN401
    return full_like(a, fill_value=1, **options)


def zeros_like(a: object, **options: Any) -> Array:  # noqa: ANN401
    return zeros(**{name: value for name, value in _like(a, options).items() if name != "fill_value"})


def from_array(store: StoreLike, *, data: Any, write_data: bool = True, **options: Any) -> Array:  # noqa: ANN401
    """Copies an Array with its layout, attributes and dimension names, a band of rows at a time. Other data is read
    whole, and so is all data with `overwrite`, which could otherwise destroy it. Takes the options of create_array."""
    if isinstance(data, Array):
        options = {"attributes": data.attrs.asdict(), "dimension_names": data.dimension_names} | options
    like = _like(data, options)
    if write_data and (not isinstance(data, Array) or data.ndim == 0 or options.get("overwrite")):
        return create_array(store, data=data, **like)
    copy = create_array(store, **like)
    if write_data and data.size:
        side = (copy.shards or copy.chunks)[0]
        rows = side * math.ceil(_COPY_BYTES / (side * data.nbytes // len(data)))
        for first in range(0, len(copy), rows):
            copy[first : first + rows] = data[first : min(first + rows, len(copy))]
    return copy


def save_array(store: StoreLike, arr: object, *, path: str | None = None, **options: Any) -> None:  # noqa: ANN401
    """Takes the options of create_array."""
    create_array(store, name=path, data=arr, **options)


def save_group(
    store: StoreLike,
    *unnamed: object,
    path: str | None = None,
    zarr_format: Literal[2, 3] | None = None,
    storage_options: StorageOptions = None,
    **named: object,
) -> None:
    """Replaces what is there by a group of the arrays. Those without a name become arr_0, arr_1 and so on."""
    place = _place(store, path, "w", storage_options)
    arrays = {f"arr_{number}": data for number, data in enumerate(unnamed)} | named
    if not arrays or not all(hasattr(data, "__array__") for data in arrays.values()):
        raise TypeError("a group is saved from one or more arrays; for options, use save_array")
    loaded = {name: to_values(data, None, place.below(name)) for name, data in arrays.items()}
    saved = new_group(place, zarr_format, OVERWRITE, None)
    for name, (dtype, values) in loaded.items():
        saved.create_array(name, dtype=dtype, data=values)


def save(store: StoreLike, *unnamed: object, **named: Any) -> None:  # noqa: ANN401
    """With one array that has no name it is save_array, and otherwise save_group."""
    if len(unnamed) == 1 and named.keys() <= {"path", "zarr_format", "storage_options"}:
        save_array(store, unnamed[0], **named)
    else:
        save_group(store, *unnamed, **named)


def load(store: StoreLike, path: str | None = None, *, storage_options: StorageOptions = None) -> Any:  # noqa: ANN401
    """Reads a whole array, or a group's arrays into a dict."""
    node = open_node(_place(store, path, "r", storage_options))
    return node[...] if isinstance(node, Array) else {name: child[...] for name, child in node.arrays()}


def create_dataset(
    store: StoreLike,
    variables: Mapping[str, object],
    *,
    path: str | None = None,
    dim: str | None = None,
    chunk_rows: int | None = None,
    increasing: bool = False,
    attributes: Mapping[str, Any] | None = None,
    if_exists: Literal["fail", "open", "add_variables", "overwrite"] = "fail",
    zarr_format: Literal[2, 3] | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Creates a dataset without rows. `variables` gives each name a type or a Variable. The first is the coordinate,
    unless `dim` names another dimension. With `increasing`, a coordinate that does not increase is refused. A logger
    starts with if_exists="open", which also completes what a crash interrupted."""
    choices = {"fail": FAIL_IF_EXISTS, "open": OPEN_EXISTING, "add_variables": ADD_VARIABLES, "overwrite": OVERWRITE}
    if if_exists not in choices:
        raise ValueError(f"if_exists must be one of {', '.join(choices)}, not {if_exists!r}")
    place = _place(store, path, "w-", storage_options)
    kept = if_exists in ("open", "add_variables") and zarr_format is None and _exists(place, "a")
    chosen = place.read_node()[1] if kept else format_for(place, zarr_format)
    declared = tuple(declare(name, given, chosen) for name, given in variables.items())
    text = None if attributes is None else to_json(attributes)
    handle = _native.create_dataset(
        *place.to_change(), declared, dim, text, chunk_rows or 0, chosen, choices[if_exists], increasing
    )
    return Dataset(place, dim, handle)


def open_dataset(
    store: StoreLike,
    *,
    path: str | None = None,
    dim: str | None = None,
    mode: Literal["r", "r+"] = "r+",
    storage_options: StorageOptions = None,
) -> Dataset:
    """Opens the arrays of a group that have the dimension `dim`, whoever wrote them. By default that is the time."""
    if mode not in ("r", "r+"):
        raise ValueError(f"mode must be 'r' or 'r+', not {mode!r}; create_dataset makes a new one")
    return Dataset(_place(store, path, mode, storage_options), dim)
