"""zarr.h through ctypes: as much of it as the tests against the peers drive."""

import ctypes as c
import json
import os
from pathlib import Path

import numpy as np

RANK = 32
Lengths = c.c_uint64 * RANK
library = c.CDLL(str(Path(os.environ.get("BUILD", "build"), "libzarr.so").resolve()))
library.zarr_array_length.restype = c.c_uint64


def struct(*groups: tuple[type, str]) -> type[c.Structure]:
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type("Struct", (c.Structure,), {"_fields_": fields})


Error = struct((c.c_int32, "status"), (c.c_bool, "names_key"), (c.c_uint64, "needed"), (c.c_char * 256, "message"))
Region = struct((Lengths, "start count step"))
Items = struct(
    (c.c_void_p, "data"), (c.c_size_t, "data_size"), (c.POINTER(c.c_uint64), "offsets"), (c.c_size_t, "count")
)
Options = struct(
    (c.POINTER(c.c_uint64), "strides"),
    (c.c_uint32, "axis"),
    (c.c_uint64, "rows"),
    (c.c_uint32, "threads lock_timeout_ms"),
    (c.c_bool, "no_sync"),
    (c.c_void_p, "progress progress_context"),
    (c.c_bool, "defer_consolidated fail_on_missing store_fill"),
    (c.c_uint32, "as_dtype overflow"),
    (c.c_uint8 * 256, "rest"),
)
Field = struct(
    (c.c_char_p, "name"),
    (c.c_uint32, "dtype"),
    (c.c_size_t, "value_size"),
    (c.c_char_p, "time_unit"),
    (c.c_size_t, "count"),
    (c.c_uint32, "rank"),
    (c.POINTER(c.c_uint64), "shape"),
    (c.c_size_t, "offset"),
    (c.c_bool, "big_endian"),
    (c.c_void_p, "fields"),
    (c.c_size_t, "field_count"),
)
Desc = struct(
    (c.c_uint32, "dtype rank"),
    (Lengths, "shape chunks shards"),
    (c.c_char_p * RANK, "dims"),
    (c.c_char_p, "fill"),
    (c.c_size_t, "fill_size"),
    (c.c_char_p, "attributes"),
    (c.c_uint32, "if_exists format codec"),
    (c.c_int32, "level"),
    (c.c_uint32, "shuffle block_size"),
    (c.c_char, "separator"),
    (c.c_bool, "v2_keys checksum big_endian order_f index_first"),
    (c.c_char_p, "fill_json codecs_json metadata_json options"),
    (c.c_size_t, "value_size"),
    (c.c_char_p, "time_unit"),
    (c.POINTER(Field), "fields"),
    (c.c_size_t, "field_count"),
    (c.c_char_p, "filters_json grid_json"),
    (c.c_uint8 * 256, "rest"),
)


def call(name: str, *arguments: object) -> None:
    error = Error()
    if getattr(library, f"zarr_{name}")(*arguments, c.byref(error)) != 0:
        raise RuntimeError(error.message.decode())


def numpy_type(dtype: str | np.dtype) -> np.dtype:
    """As values lie in memory."""
    if isinstance(dtype, str) and dtype in ("string", "bytes"):
        return np.dtype(object)
    dtype = np.dtype(dtype)
    return dtype.newbyteorder("=") if dtype.names or not dtype.isnative else dtype


def type_number(dtype: str | np.dtype) -> int:
    if not isinstance(dtype, str):
        names = dict(S="null_terminated_bytes", U="fixed_length_utf32", M="numpy.datetime64", m="numpy.timedelta64")
        is_void = dtype.type is np.void
        dtype = "struct" if dtype.names else "raw_bytes" if is_void else names.get(dtype.kind, dtype.name)
    return library.zarr_dtype_from_name(dtype.encode())


def describe_type(dtype: str | np.dtype) -> dict:
    """The members that a zarr_array_desc and a zarr_field share."""
    described = {"dtype": type_number(dtype)}
    if isinstance(dtype, str):
        return described
    if dtype.kind in "Mm":
        described["time_unit"] = "{1}{0}".format(*np.datetime_data(dtype)).encode()
    if dtype.names:
        fields = [to_field(name, dtype[name]) for name in dtype.names]
        described |= {"fields": (Field * len(fields))(*fields), "field_count": len(fields)}
    return described | {"value_size": dtype.itemsize, "big_endian": dtype.byteorder == ">"}


def to_field(name: str, dtype: np.dtype) -> c.Structure:
    described = describe_type(dtype.base)
    if "fields" in described:
        described["fields"] = c.cast(described["fields"], c.c_void_p)
    count = int(np.prod(dtype.shape)) if dtype.shape else 0
    return Field(name=name.encode(), count=count, rank=dtype.ndim, shape=Lengths(*dtype.shape), **described)


def convert(values: np.ndarray, dtype: np.dtype, overflow: int = 0) -> np.ndarray:
    out = np.empty(values.shape, dtype)
    sides = ((type_number(side.dtype), c.c_void_p(side.ctypes.data), c.c_size_t(side.nbytes)) for side in (out, values))
    call("convert", *next(sides), *next(sides), overflow)
    return out


def to_bytes(item: str | bytes) -> bytes:
    return item.encode() if isinstance(item, str) else item


def to_items(values: np.ndarray) -> c.Structure:
    parts = [to_bytes(item) for item in values.flat]
    data = b"".join(parts)
    offsets = (c.c_uint64 * (len(parts) + 1))(0, *np.cumsum([len(part) for part in parts], dtype=int))
    return Items(c.cast(c.create_string_buffer(data), c.c_void_p), len(data), offsets, len(parts))


def to_region(slices: tuple[slice, ...]) -> c.Structure:
    ranges = [range(part.start, part.stop, part.step) for part in slices]
    return Region(Lengths(*(r.start for r in ranges)), Lengths(*map(len, ranges)), Lengths(*(r.step for r in ranges)))


class Array:
    """The array at the root of a directory. With `desc` it is created."""

    def __init__(self, path: Path, dtype: str | np.dtype, rank: int, desc: dict | None = None) -> None:
        self.dtype, self.rank, self.store, self.handle = dtype, rank, c.c_void_p(), c.c_void_p()
        self.variable = numpy_type(dtype).hasobject
        call("store_open_dir", c.byref(self.store), bytes(path), None)
        if desc is None:
            call("array_open", c.byref(self.handle), self.store, b"", None)
            return
        described = Desc(rank=rank, **describe_type(dtype) | desc)
        call("array_create", c.byref(self.handle), self.store, b"", c.byref(described))

    def __del__(self) -> None:
        library.zarr_array_close(self.handle)
        library.zarr_store_close(self.store, None)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(library.zarr_array_length(self.handle, axis) for axis in range(self.rank))

    @property
    def everything(self) -> tuple[slice, ...]:
        return tuple(slice(0, length, 1) for length in self.shape)

    def options(self, values: np.ndarray | None = None, **fields: int) -> object:
        strides = None if values is None or self.variable else Lengths(*values.strides)
        return c.byref(Options(strides=strides, threads=2, no_sync=True, **fields))

    def source(self, values: np.ndarray) -> tuple[object, ...]:
        if self.variable:
            return (c.byref(to_items(values)),)
        span = values.itemsize + sum(
            (length - 1) * stride for length, stride in zip(values.shape, values.strides, strict=True)
        )
        return c.c_void_p(values.ctypes.data), c.c_size_t(span if values.size else 0)

    def read(
        self, slices: tuple[slice, ...] | None = None, into: np.ndarray | None = None, **options: int
    ) -> np.ndarray:
        region = to_region(self.everything if slices is None else slices)
        out = np.empty(region.count[: self.rank], numpy_type(self.dtype)) if into is None else into
        if not self.variable:
            call("read", self.handle, c.byref(region), *self.source(out), self.options(into, **options))
            return out
        items = Items()
        call("read_items", self.handle, c.byref(region), c.byref(items), self.options())
        data = c.string_at(items.data, items.data_size)
        for i in range(items.count):
            item = data[items.offsets[i] : items.offsets[i + 1]]
            out.flat[i] = item.decode() if self.dtype == "string" else item
        library.zarr_items_free(self.handle, c.byref(items))
        return out

    def write(self, slices: tuple[slice, ...] | None, values: np.ndarray, **options: int) -> None:
        name, region = (
            "write_items" if self.variable else "write",
            to_region(self.everything if slices is None else slices),
        )
        call(name, self.handle, c.byref(region), *self.source(values), self.options(values, **options))

    def stored(self, slices: tuple[slice, ...] | None = None, whole_shards: bool = False) -> list[tuple]:
        """The key, start and count of each chunk that is stored."""
        found = []

        @c.CFUNCTYPE(c.c_bool, c.c_void_p, c.c_char_p, c.POINTER(Region))
        def visit(_: int, key: bytes, region: c.POINTER(Region)) -> bool:
            found.append((key.decode(), tuple(region[0].start[: self.rank]), tuple(region[0].count[: self.rank])))
            return True

        region = None if slices is None else c.byref(to_region(slices))
        call("list_chunks", self.handle, region, int(whole_shards), visit, None, None)
        return sorted(found)

    def append(self, values: np.ndarray, axis: int, **more: int) -> None:
        options = self.options(values, axis=axis, rows=values.shape[axis], **more)
        call("append_items" if self.variable else "append", self.handle, *self.source(values), None, options)

    def resize(self, shape: tuple[int, ...]) -> None:
        call("resize", self.handle, Lengths(*shape), self.rank, self.options())

    def set_attribute(self, name: str, value: object) -> None:
        call("attr_set_json", self.store, b"", name.encode(), json.dumps(value).encode(), self.options())
