"""zarr.h's datasets through ctypes, with rows as columns."""

import ctypes as c
import json
from pathlib import Path

import numpy as np
from binding import Items, Lengths, call, describe_type, library, struct, to_items, type_number

Variable = struct(
    (c.c_char_p, "name"),
    (c.c_size_t, "offset size"),
    (c.c_uint32, "dtype"),
    (c.c_char_p, "units missing attributes"),
    (c.c_uint32, "rank"),
    (c.POINTER(c.c_uint64), "shape"),
    (c.POINTER(c.c_char_p), "dims"),
    (c.c_size_t, "value_size"),
    (c.c_char_p, "time_unit"),
    (c.c_void_p, "layout"),
)
DatasetDesc = struct(
    (c.POINTER(Variable), "variables"),
    (c.c_size_t, "variable_count row_size"),
    (c.c_char_p, "dim attributes"),
    (c.c_uint64, "chunk_rows"),
    (c.c_uint32, "format if_exists"),
    (c.c_uint8 * 256, "rest"),
)
Column = struct(
    (c.c_char_p, "name"),
    (c.c_void_p, "data"),
    (c.c_size_t, "size"),
    (c.POINTER(Items), "items"),
    (c.c_uint32, "as_dtype"),
)
Commit = struct(
    (c.c_void_p, "rows"),
    (c.c_size_t, "size"),
    (c.POINTER(Column), "columns"),
    (c.c_size_t, "column_count"),
    (c.c_char_p, "attributes"),
    (c.c_uint8 * 256, "rest"),
)


def is_text(values: np.ndarray) -> bool:
    return values.dtype.kind in "OT"


def variable_like(name: str, values: np.ndarray, missing: object = None) -> c.Structure:
    """The axes after the first are named after their lengths."""
    described = describe_type("string" if is_text(values) else values.dtype)
    described.pop("big_endian", None)
    shape = values.shape[1:]
    dims = (c.c_char_p * len(shape))(*(f"of_{length}".encode() for length in shape))
    as_json = None if missing is None else json.dumps(missing).encode()
    return Variable(name=name.encode(), missing=as_json, rank=len(shape), shape=Lengths(*shape), dims=dims, **described)


def to_column(name: str, values: np.ndarray) -> c.Structure:
    if is_text(values):
        return Column(name=name.encode(), items=c.pointer(to_items(values)))
    data = c.cast(c.create_string_buffer(values.tobytes()), c.c_void_p)
    as_dtype = type_number(values.dtype) if values.dtype.kind in "iuf" else 0
    return Column(name=name.encode(), data=data, size=values.nbytes, as_dtype=as_dtype)


class Dataset:
    """The dataset at the root of a directory. With `variables` it is created."""

    def __init__(self, path: Path, variables: list[c.Structure] | None = None, **desc: object) -> None:
        self.store, self.handle = c.c_void_p(), c.c_void_p()
        call("store_open_dir", c.byref(self.store), bytes(path), None)
        if variables is not None:
            desc |= {"variables": (Variable * len(variables))(*variables), "variable_count": len(variables)}
        name = "dataset_open" if variables is None else "dataset_create"
        call(name, c.byref(self.handle), self.store, b"", c.byref(DatasetDesc(**desc)))

    def __del__(self) -> None:
        library.zarr_dataset_close(self.handle)
        library.zarr_store_close(self.store, None)

    def commit(self, columns: dict[str, np.ndarray], attributes: dict | None = None) -> int:
        """Returns the position of the rows."""
        made, position = [to_column(name, values) for name, values in columns.items()], c.c_uint64()
        as_json = None if attributes is None else json.dumps(attributes).encode()
        commit = Commit(columns=(Column * len(made))(*made), column_count=len(made), attributes=as_json)
        call("dataset_commit", self.handle, c.byref(commit), c.byref(position), None)
        return position.value

    def trim(self, keep_rows: int) -> None:
        call("dataset_trim", self.handle, c.c_uint64(keep_rows), None)
