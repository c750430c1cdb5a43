"""Writes and reads an array through the shared library: from_ctypes.py LIBRARY STORE"""

import ctypes as c
import sys

MAX_RANK, FLOAT64 = 32, 12
Axes = c.c_uint64 * MAX_RANK


class Error(c.Structure):
    _fields_ = [("status", c.c_int32), ("names_key", c.c_bool), ("needed", c.c_uint64), ("message", c.c_char * 256)]


class ArrayDesc(c.Structure):
    # Zero is the default of every field, so a binding may name the first few and pad the rest generously.
    _fields_ = [("dtype", c.c_uint32), ("rank", c.c_uint32), ("shape", Axes), ("rest", c.c_char * 4096)]


class Region(c.Structure):
    _fields_ = [("start", Axes), ("count", Axes), ("step", Axes)]


library = c.CDLL(sys.argv[1])
library.zarr_version.restype = c.c_char_p


def call(name: str, *arguments: object) -> None:
    error = Error()
    if getattr(library, name)(*arguments, c.byref(error)) != 0:
        raise RuntimeError(error.message.decode())


store, array = c.c_void_p(), c.c_void_p()
values, row = (c.c_double * 6)(1, 2, 3, 4, 5, 6), (c.c_double * 3)()
call("zarr_store_open_dir", c.byref(store), sys.argv[2].encode(), None)
call("zarr_array_create", c.byref(array), store, b"grid", c.byref(ArrayDesc(FLOAT64, 2, Axes(2, 3))))
call("zarr_write", array, None, values, c.c_size_t(c.sizeof(values)), None)
call("zarr_read", array, c.byref(Region(Axes(1, 0), Axes(1, 3))), row, c.c_size_t(c.sizeof(row)), None)
library.zarr_array_close(array)
call("zarr_store_close", store)
print(f"zarr.h {library.zarr_version().decode()}: grid[1] = {list(row)}")
