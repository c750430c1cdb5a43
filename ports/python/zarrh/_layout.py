"""Turns the arguments of create_array into the library's description of an array."""

import json
import operator
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from ._casting import cast
from ._dtypes import DType, Field, is_variable, to_dtype, to_field
from .attributes import to_json

Shape = int | Iterable[int]
_SERIALIZERS = ("bytes", "endian", "vlen-utf8", "vlen-bytes", "sharding_indexed", "packbits", "zfp", "numcodecs.zfpy")


class Layout(TypedDict, total=False):
    """How a new array is stored, in zarr-python's spelling. What is left out is "auto"."""

    chunks: Shape | Iterable[Iterable[int] | int | None] | Literal["auto"] | None
    shards: Shape | None
    filters: object
    compressors: object
    compressor: object
    serializer: object
    fill_value: object
    order: Literal["C", "F"] | None
    attributes: Mapping[str, Any] | None
    chunk_key_encoding: Mapping[str, Any] | None
    dimension_separator: Literal[".", "/"] | None
    dimension_names: Iterable[str | None] | None
    config: Mapping[str, Any] | None
    """Of the handle: "write_empty_chunks", and "order", which changes nothing."""


class Description(NamedTuple):
    """The fields of a zarr_array_desc."""

    type: Field
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    shards: tuple[int, ...]
    dims: tuple[str | None, ...]
    fill: bytes | None
    attributes: str | None
    format: int
    separator: str
    v2_keys: bool
    big_endian: bool
    order_f: bool
    codecs_json: str | None
    filters_json: str | None
    grid_json: str | None


def to_lengths(shape: Shape, what: str = "shape") -> tuple[int, ...]:
    lengths = tuple(map(operator.index, shape)) if isinstance(shape, Iterable) else (operator.index(shape),)
    if any(length < 0 for length in lengths):
        raise ValueError(f"{what} {lengths} has a negative length")
    return lengths


def writes_empty_chunks(layout: Layout) -> bool:
    config = layout.get("config") or {}
    if unknown := config.keys() - {"write_empty_chunks", "order"}:
        raise TypeError(f"unknown settings in config: {', '.join(sorted(unknown))}")
    return bool(config.get("write_empty_chunks"))


def _is_auto(setting: object) -> bool:
    return isinstance(setting, str) and setting == "auto"


def _cells(given: Any, shape: tuple[int, ...], what: str) -> tuple[tuple[int, ...], str | None]:  # noqa: ANN401
    """The lengths of chunks or shards, or else a rectilinear grid. None and -1 stand for a whole axis."""
    if given is None or given is True or (what == "chunks" and _is_auto(given)):
        return (), None
    if isinstance(given, (str, Mapping)):
        raise ValueError(f"{what} must be lengths, not {given!r}")
    sides = list(given) if isinstance(given, Iterable) else [-1 if given is False else given] * len(shape)
    if len(sides) != len(shape):
        raise ValueError(f"{what} has {len(sides)} axes; the shape has {len(shape)}")
    if any(isinstance(side, Iterable) for side in sides):
        return (), json.dumps(sides, default=lambda number: number.tolist())
    whole = [max(length, 1) if side in (None, -1) else side for side, length in zip(sides, shape, strict=True)]
    if 0 in whole:
        raise ValueError(f"{what} {tuple(whole)} has a length of 0")
    return to_lengths(whole, what), None


def _spell(codec: Any, zarr_format: int, dtype: DType) -> dict[str, Any]:  # noqa: ANN401
    spelled: dict[str, Any]
    if isinstance(codec, str):
        spelled = {"id" if zarr_format == 2 else "name": codec}
    elif isinstance(codec, Mapping):
        spelled = dict(codec)
    elif zarr_format == 3 and hasattr(codec, "to_dict"):
        spelled = codec.to_dict()
    elif hasattr(codec, "get_config"):
        spelled = codec.get_config()
    else:
        raise TypeError(f"{codec!r} is no codec of format {zarr_format}")
    if zarr_format == 3 and "id" in spelled:
        return {"name": f"numcodecs.{spelled.pop('id')}", "configuration": spelled}
    if spelled.get("name") == "blosc":
        size = 1 if is_variable(dtype) or dtype.itemsize > 255 else dtype.itemsize
        given = {name: value for name, value in spelled.get("configuration", {}).items() if value is not None}
        usual = {"cname": "zstd", "clevel": 5, "shuffle": "shuffle", "typesize": size, "blocksize": 0}
        spelled["configuration"] = usual | given
    return spelled


def _spell_all(codecs: object, zarr_format: int, dtype: DType) -> list[dict[str, Any]]:
    if codecs is None or _is_auto(codecs):
        return []
    return [_spell(codec, zarr_format, dtype) for codec in (codecs if isinstance(codecs, (list, tuple)) else [codecs])]


def _codecs(layout: Layout, zarr_format: int, dtype: DType) -> tuple[str | None, str | None]:
    """The JSON of the codecs and of the filters. None leaves the choice to the library."""
    chosen = layout.get("compressors", layout.get("compressor", "auto"))
    serializer = layout.get("serializer", "auto")
    filters = _spell_all(layout.get("filters"), zarr_format, dtype)
    filters = [spelled for spelled in filters if spelled.get("id") not in ("vlen-utf8", "vlen-bytes")]
    compressors = _spell_all(chosen, zarr_format, dtype)
    filters_json = to_json(filters) if filters else None
    if zarr_format == 2 and (len(compressors) > 1 or not _is_auto(serializer)):
        raise ValueError("format 2 has one compressor, and no serializer")
    if _is_auto(chosen) and _is_auto(serializer):
        return None, filters_json
    if zarr_format == 2:
        return to_json(compressors[0] if compressors else None), filters_json
    if _is_auto(chosen):
        compressors = _spell_all({"name": "blosc", "configuration": {"cname": "lz4"}}, 3, dtype)
    if _is_auto(serializer) and is_variable(dtype):
        serializer = {"name": "vlen-utf8" if dtype.kind == "T" else "vlen-bytes", "configuration": {}}
    elif _is_auto(serializer):
        serializer = {"name": "bytes", "configuration": {"endian": "little"}}
    return to_json([*filters, _spell(serializer, 3, dtype), *compressors]), None


def _name_of(codec: str | Mapping[str, Any]) -> object:
    return codec if isinstance(codec, str) else codec["name"]


def split_codecs(metadata: Mapping[str, Any]) -> tuple[tuple[Any, ...], Any, tuple[Any, ...]]:
    """A stored array's filters, serializer and compressors. With shards, those of the chunks inside."""
    if metadata["zarr_format"] == 2:
        compressor = metadata.get("compressor")
        return tuple(metadata.get("filters") or ()), None, (compressor,) if compressor else ()
    codecs = metadata["codecs"]
    codecs = next((c["configuration"]["codecs"] for c in codecs if _name_of(c) == "sharding_indexed"), codecs)
    place = next(i for i, codec in enumerate(codecs) if _name_of(codec) in _SERIALIZERS)
    return tuple(codecs[:place]), codecs[place], tuple(codecs[place + 1 :])


def _fill(layout: Layout, zarr_format: int, dtype: DType) -> bytes | None:
    """Only format 2 can have no fill value."""
    given = layout.get("fill_value")
    if given is None and zarr_format == 2 and "fill_value" in layout:
        return None
    if given is None and dtype.kind not in "Mm":
        return b"" if is_variable(dtype) else bytes(dtype.itemsize)
    value = cast("NaT" if given is None else given, dtype, "fill_value")
    if value.ndim != 0:
        raise ValueError(f"fill_value must be one value, not an array of shape {value.shape}")
    if not is_variable(dtype):
        return value.tobytes()
    item = value.item()
    return item.encode() if isinstance(item, str) else item


def describe(shape: Shape, dtype: object, zarr_format: int, layout: Layout) -> Description:
    if unknown := layout.keys() - Layout.__optional_keys__:
        raise TypeError(f"unexpected keyword arguments: {', '.join(sorted(unknown))}")
    field, lengths = to_field(dtype), to_lengths(shape)
    if field.shape:
        raise TypeError(f"{dtype} is a type of arrays; put its axes in the shape")
    own_dtype = to_dtype(field)
    chunks, chunk_grid = _cells(layout.get("chunks"), lengths, "chunks")
    shards, shard_grid = _cells(layout.get("shards"), lengths, "shards")
    if chunk_grid is not None and layout.get("shards") is not None:
        raise ValueError("chunks within shards must all have one shape")
    names = layout.get("dimension_names")
    dims = () if names is None else (names,) if isinstance(names, str) else tuple(names)
    if names is not None and len(dims) != len(lengths):
        raise ValueError(f"dimension_names has {len(dims)} axes; the shape has {len(lengths)}")
    keys = layout.get("chunk_key_encoding") or {}
    if keys.get("name", "default") not in ("default", "v2"):
        raise ValueError(f"there is no chunk_key_encoding {keys['name']!r}")
    separator = keys.get("configuration", keys).get("separator") or layout.get("dimension_separator") or "\0"
    attributes = layout.get("attributes")
    return Description(
        field,
        lengths,
        chunks,
        shards,
        dims,
        _fill(layout, zarr_format, own_dtype),
        None if attributes is None else to_json(dict(attributes)),
        zarr_format,
        separator,
        zarr_format == 3 and keys.get("name") == "v2",
        zarr_format == 2 and own_dtype.kind in "iufcMmU" and np.dtype(dtype).byteorder == ">",  # type: ignore[call-overload]
        zarr_format == 2 and layout.get("order") == "F",
        *_codecs(layout, zarr_format, own_dtype),
        chunk_grid or shard_grid,
    )
