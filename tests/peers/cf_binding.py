"""ports/zarr_cf.h through ctypes."""

import ctypes as c
import os
from pathlib import Path

import numpy as np

library = c.CDLL(str(Path(os.environ.get("BUILD", "build"), "libzarr-cf.so").resolve()))
library.zarr_region_values.restype = c.c_uint64
TIME = np.dtype([("seconds", "i8"), ("nanoseconds", "u4")], align=True)
FORMS = {np.dtype(name): number for name, number in [("i8", 5), ("u8", 9), ("f8", 12), ("M8[ns]", 19), ("m8[ns]", 20)]}
FORMS[TIME] = 256
CALENDARS = {"proleptic_gregorian": 0, "standard": 1}
RunVisitor = c.CFUNCTYPE(c.c_bool, c.c_void_p, c.c_uint64, c.c_uint64)


class Error(c.Structure):
    _fields_ = [("status", c.c_int32), ("names_key", c.c_bool), ("needed", c.c_uint64), ("message", c.c_char * 256)]


class Options(c.Structure):
    _fields_ = [("no_times", c.c_bool), ("no_unpacking", c.c_bool), ("rest", c.c_uint64 * 8)]


class Bound(c.Structure):
    _fields_ = [("as_dtype", c.c_uint32), ("value", c.c_void_p)]


class Time(c.Structure):
    _fields_ = [("seconds", c.c_int64), ("nanoseconds", c.c_uint32)]


class RefusedError(Exception):
    pass


def call(name: str, *arguments: object) -> None:
    error = Error()
    if getattr(library, name)(*arguments, c.byref(error)) != 0:
        raise RefusedError(error.message.decode())


def buffer(values: np.ndarray) -> tuple[c.c_void_p, c.c_size_t]:
    return c.c_void_p(values.ctypes.data), c.c_size_t(values.nbytes)


def parse_time(text: str, calendar: str = "proleptic_gregorian") -> np.ndarray:
    """The first and the last moment of the period."""
    ends = np.zeros(2, TIME)
    call("zarr_cf_parse_time", text.encode(), CALENDARS[calendar], buffer(ends)[0], buffer(ends[1:])[0])
    return ends


def format_time(time: tuple[int, int], calendar: str = "proleptic_gregorian") -> str:
    text = c.create_string_buffer(40)
    assert library.zarr_cf_format_time(text, c.c_size_t(40), Time(*map(int, time)), CALENDARS[calendar]) < 40
    return text.value.decode()


class Coded:
    """One array of a group, and its CF handle."""

    def __init__(self, group: Path, name: str, **options: bool) -> None:
        self.store, self.array, self.cf = c.c_void_p(), c.c_void_p(), c.c_void_p()
        call("zarr_store_open_dir", c.byref(self.store), bytes(group), None)
        call("zarr_array_open", c.byref(self.array), self.store, name.encode(), None)
        call("zarr_cf_open", c.byref(self.cf), self.store, self.array, c.byref(Options(**options)))

    def __del__(self) -> None:
        library.zarr_cf_close(self.cf)
        library.zarr_array_close(self.array)
        library.zarr_store_close(self.store, None)

    def read(self, form: object = "f8") -> np.ndarray:
        out = np.zeros(library.zarr_region_values(self.array, None), form)
        call("zarr_cf_read", self.cf, None, FORMS[out.dtype], *buffer(out), None)
        return out

    def encode(self, values: np.ndarray, dtype: object) -> np.ndarray:
        values = np.ascontiguousarray(values)
        stored = np.zeros(values.shape, dtype)
        call("zarr_cf_encode", self.cf, *buffer(stored), FORMS[values.dtype], *buffer(values))
        return stored

    def encode_text(self, text: bytes, dtype: str) -> np.ndarray:
        stored = np.ones(1, dtype)
        call("zarr_cf_encode_text", self.cf, *buffer(stored), text, c.c_size_t(len(text)))
        return stored

    def select(self, low: object, high: object, most: int = -1) -> list[tuple[int, int]]:
        runs: list[tuple[int, int]] = []
        ends = [None if end is None else np.array([end]) for end in (low, high)]
        bounds = [None if end is None else c.byref(Bound(FORMS[end.dtype], end.ctypes.data)) for end in ends]
        visitor = RunVisitor(lambda _, first, count: runs.append((first, count)) or len(runs) != most)
        call("zarr_cf_select", self.cf, *bounds, visitor, None, None)
        return runs

    def rows(self, low: object, high: object) -> list[int]:
        return [row for first, count in self.select(low, high) for row in range(first, first + count)]
