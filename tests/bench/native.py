"""The C entries of the races: zarr.h, the plain reader and writer, and the floor."""

import ctypes as c
import os
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from layouts import Layout

BUILD = Path(os.environ.get("BUILD", "build")).resolve() / "bench"
OURS = "zarr.h"
OURS_LIBLZ4 = "zarr.h with liblz4"
RELEASE = "the release"
PLAIN = "plain C"
FLOOR = "floor"

CODEC_AND_SHUFFLE = {"raw": (1, 0), "zstd": (2, 0), "shuffle": (0, 0), "bitshuffle": (0, 2)}


class BenchLayout(c.Structure):
    _fields_ = [
        ("path", c.c_char_p),
        *((name, c.c_uint64 * 3) for name in ("shape", "shards", "chunks")),
        *((name, c.c_uint32) for name in ("width", "codec", "shuffle")),
    ]


class BenchBlock(c.Structure):
    _fields_ = [
        *((name, c.c_void_p) for name in ("source", "target")),
        *((name, c.c_size_t) for name in ("size", "width")),
        *((name, c.c_bool) for name in ("bits", "undo")),
    ]


@cache
def library(build: str = OURS) -> c.CDLL:
    files = {OURS: "builtin/bench.so", OURS_LIBLZ4: "liblz4/bench.so", RELEASE: "release.so", PLAIN: "plain.so"}
    loaded = c.CDLL(BUILD / files[build])
    if build != PLAIN:
        loaded.bench_open.restype = c.c_void_p
        loaded.bench_working_memory.restype = c.c_size_t
    return loaded


def address(values: np.ndarray) -> c.c_void_p:
    assert values.flags.c_contiguous
    return c.c_void_p(values.ctypes.data)


def sizes(*numbers: int) -> list[c.c_size_t]:
    return [c.c_size_t(number) for number in numbers]


class Array:
    """An array opened by zarr.h, with its defaults but for threads and syncing."""

    def __init__(
        self, path: Path, threads: int = 1, sync: bool = False, counts_memory: bool = False, build: str = OURS
    ) -> None:
        self.library = library(build)
        self.handle = c.c_void_p(self.library.bench_open(bytes(path), threads, sync, counts_memory))

    def __del__(self) -> None:
        self.library.bench_close(self.handle)

    def read(self, out: np.ndarray) -> np.ndarray:
        self.library.bench_read(self.handle, address(out), *sizes(out.nbytes))
        return out

    def read_as_float32(self, out: np.ndarray) -> np.ndarray:
        self.library.bench_read_as_float32(self.handle, address(out), *sizes(out.nbytes))
        return out

    def read_box(self, start: tuple[int, ...], step: tuple[int, ...], out: np.ndarray) -> np.ndarray:
        lists = ((c.c_uint64 * out.ndim)(*numbers) for numbers in (start, out.shape, step))
        self.library.bench_read_box(self.handle, out.ndim, *lists, address(out), *sizes(out.nbytes))
        return out

    def read_rows(self, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
        self.library.bench_read_rows(
            self.handle, address(rows), *sizes(*out.shape), address(out), *sizes(out[0].nbytes)
        )
        return out

    def write(self, values: np.ndarray) -> Self:
        self.library.bench_write(self.handle, address(values), *sizes(values.nbytes))
        return self

    def read_boxes(self, corners: np.ndarray, out: np.ndarray) -> np.ndarray:
        self.library.bench_read_boxes(
            self.handle, address(corners), *sizes(len(corners), out.shape[1]), address(out), *sizes(out[0].nbytes)
        )
        return out

    def append(self, batches: np.ndarray) -> None:
        self.library.bench_append(self.handle, address(batches), *sizes(len(batches), batches[0].nbytes))

    def stream(self, frames: np.ndarray) -> None:
        self.library.bench_stream(self.handle, address(frames), *sizes(len(frames), frames[0].nbytes))

    def reopen(self, count: int) -> None:
        self.library.bench_reopen(self.handle, *sizes(count))

    @property
    def working_memory(self) -> int:
        return self.library.bench_working_memory(self.handle)


def describe(path: Path, layout: Layout) -> BenchLayout:
    grids = layout.shape, layout.shards or layout.chunks, layout.chunks
    return BenchLayout(bytes(path), *grids, layout.width, *CODEC_AND_SHUFFLE[layout.codec])


def plain_read(path: Path, layout: Layout, threads: int, out: np.ndarray) -> np.ndarray:
    library(PLAIN).bench_plain_read(c.byref(describe(path, layout)), address(out), threads)
    return out


def floor_read(path: Path, layout: Layout, threads: int) -> None:
    library(PLAIN).bench_plain_read(c.byref(describe(path, layout)), None, threads)


def plain_write(path: Path, layout: Layout, threads: int, values: np.ndarray) -> None:
    library(PLAIN).bench_plain_write(c.byref(describe(path, layout)), address(values), threads)


def floor_append(path: Path, batches: np.ndarray) -> None:
    library(PLAIN).bench_plain_replace(bytes(path), address(batches), *sizes(batches[0].nbytes, len(batches)))


def version_of(function: str, loaded: c.CDLL) -> str:
    return c.cast(loaded[function], c.CFUNCTYPE(c.c_char_p))().decode()
