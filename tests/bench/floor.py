"""Prepares the jobs of floor.c, which mirrors these structs."""

import ctypes as c
import math
import shutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import native
import numpy as np
from cases import Case
from peers import Preparation, Work

CODECS = ["blosc-lz4", "blosc-zstd", "zstd", "gzip"]
INDEX_CHECKSUM = 4

Place = tuple[Path, int, int]  # A file, an offset and a size.


class Chunk(c.Structure):
    _fields_ = [
        ("path", c.c_char_p),
        ("offset", c.c_uint64),
        ("size", c.c_uint64),
        ("decoded", c.c_void_p),
        ("stream_size", c.c_uint64),
    ]


class Job(c.Structure):
    _fields_ = [
        ("chunks", c.POINTER(Chunk)),
        ("count", c.c_uint64),
        ("chunk_size", c.c_uint64),
        ("codec", c.c_uint32),
        ("level", c.c_int32),
        ("threads", c.c_uint32),
        ("writing", c.c_bool),
        ("next", c.c_uint64),
    ]


def whole_files(path: Path) -> list[Place]:
    return [(file, 0, file.stat().st_size) for file in sorted((path / "c").rglob("*")) if file.is_file()]


def chunks_of_rows(case: Case, path: Path, rows: Iterable[int]) -> list[Place]:
    """Each chunk that holds one of the rows, once. The shards' indexes are read here, untimed."""
    assert case.shards is not None
    in_shard, places = case.shards[0] // case.chunks[0], []
    for chunk in sorted({row // case.chunks[0] for row in rows}):
        file = path / f"c/{chunk // in_shard}/0"
        entry = file.stat().st_size - INDEX_CHECKSUM - 16 * (in_shard - chunk % in_shard)
        places.append((file, *np.fromfile(file, "<u8", 2, offset=entry).tolist()))
    return places


def job_of(case: Case, places: list[Place], threads: int) -> Job:
    chunks = (Chunk * len(places))(*(Chunk(bytes(file), offset, size) for file, offset, size in places))
    chunk_size = math.prod(case.chunks) * case.sample().itemsize
    return Job(chunks, len(places), chunk_size, CODECS.index(case.codec), case.level, threads)


def run(job: Job) -> None:
    native.library(native.PLAIN).bench_floor(c.byref(job))


def reader(case: Case, places: list[Place], threads: int) -> Preparation:
    job = job_of(case, places, threads)
    return lambda: partial(run, job)


def writer(case: Case, stored: Path, folder: Path, threads: int) -> Preparation:
    """Compresses what the codec of the `stored` array was given, into new files."""
    job = job_of(case, whole_files(stored), threads)
    decoded = np.empty((job.count, job.chunk_size), "uint8")
    names = [bytes(folder / str(index)) for index in range(job.count)]
    for index in range(job.count):
        job.chunks[index].decoded = native.address(decoded[index])
    run(job)
    job.writing = True

    def prepare(_held: np.ndarray) -> Work:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for index, name in enumerate(names):
            job.chunks[index].path = name
        return partial(run, job)

    return partial(prepare, decoded)
