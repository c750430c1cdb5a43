"""Speed on MinIO with 20 ms added to each request, beside tensorstore and zarr-python. Prints Markdown tables.

Contenders take turns, and each figure is the median of its rounds. A peer runs with its default concurrency and with
64 requests at once, and the faster counts. Every read, and one write of each, is compared with the values.
An argument picks tasks by a regular expression.
"""

import ctypes
import itertools
import os
import re
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import servers
import tensorstore
import xarray
import zarr
from client import BUILD
from servers import PRIVATE, Server

DELAY_MS, ROUNDS, CONCURRENCY, CACHE = 20, 9, 64, 1 << 26
SLOW_MS = 1000
"""A contender that takes longer has only three rounds."""
SIDE, CHUNK, SHARD = 4096, 256, 1024

TABLE, TABLE_SHARDS = (1 << 18, 90), 8
COMMIT, COLUMNS, COMMITS = "commit a row to a dataset of 21 arrays", ["time", *(f"v{i}" for i in range(1, 21))], 4

Box = tuple[int, int, int, int] | np.ndarray
"""The first row, the first column, the rows and the columns; or a list of rows."""
Move = Callable[[Box, np.ndarray | None], np.ndarray | None]
"""Writes the values to the box or, given None, reads it."""


@dataclass
class Task:
    name: str
    layout: str
    boxes: Callable[[int], list[Box]]
    """For each round."""
    writes: bool = False
    cached: bool = False
    unchanging: bool = False


def everything(_: int) -> list[Box]:
    return [(0, 0, SIDE, SIDE)]


def band(turn: int) -> list[Box]:
    return [(turn * CHUNK, 0, CHUNK, SIDE)]


def single_chunks(turn: int) -> list[Box]:
    """One in each of four shards, and never the same again."""
    return [(turn // 4 * CHUNK, left + turn % 4 * CHUNK, CHUNK, CHUNK) for left in range(0, SIDE, SHARD)]


def random_rows(turn: int) -> list[Box]:
    return [np.random.default_rng(turn).choice(TABLE[0], 256, replace=False)]


TASKS = [
    Task("read all, chunks", "chunks", everything),
    Task("read all, shards", "shards", everything),
    Task("write all, chunks", "chunks", everything, writes=True),
    Task("write all, chunks, `unchanging`", "chunks", everything, writes=True, unchanging=True),
    Task("write all, shards", "shards", everything, writes=True),
    Task("write all, shards, `unchanging`", "shards", everything, writes=True, unchanging=True),
    Task("write all, one shard, `unchanging`", "shard", everything, writes=True, unchanging=True),
    Task("read a row of inner chunks", "shards", band),
    Task("read a row of inner chunks, `unchanging`", "shards", band, unchanging=True),
    Task("read one inner chunk", "shards", single_chunks),
    Task("read one inner chunk, `unchanging`", "shards", single_chunks, unchanging=True),
    Task("read one inner chunk, cache", "shards", single_chunks, cached=True),
    Task("read one inner chunk, cache, `unchanging`", "shards", single_chunks, cached=True, unchanging=True),
    Task("read 256 random rows of 8 shards", "table", random_rows),
    Task("read 256 random rows of 8 shards, `unchanging`", "table", random_rows, unchanging=True),
    Task("write one chunk", "chunks", single_chunks, writes=True),
    Task("write one chunk, `unchanging`", "chunks", single_chunks, writes=True, unchanging=True),
    Task("write one inner chunk", "shards", single_chunks, writes=True),
    Task("write one inner chunk, `unchanging`", "shards", single_chunks, writes=True, unchanging=True),
]


def where(box: Box) -> tuple[slice, slice] | np.ndarray:
    if isinstance(box, np.ndarray):
        return box
    return np.s_[box[0] : box[0] + box[2], box[1] : box[1] + box[3]]


def ours(path: str, task: Task) -> Move:
    library = ctypes.CDLL(str(BUILD / "remote/bench.so"))
    library.bench_open.restype = library.bench_move.restype = library.bench_read_rows.restype = ctypes.c_char_p
    url, cache = f"s3://{PRIVATE}/{path}".encode(), ctypes.c_size_t(CACHE * task.cached)
    array = ctypes.c_void_p()
    if failure := library.bench_open(ctypes.byref(array), url, cache, task.unchanging):
        sys.exit(failure.decode())

    def read_rows(rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), TABLE[1]), np.float32)
        lists = [(ctypes.c_void_p(part.ctypes.data), ctypes.c_size_t(part.nbytes)) for part in (rows, values)]
        if failure := library.bench_read_rows(array, *lists[0], *lists[1]):
            sys.exit(failure.decode())
        return values

    def move(box: Box, given: np.ndarray | None) -> np.ndarray:
        if isinstance(box, np.ndarray):
            return read_rows(box)
        values = np.empty(box[2:], np.float32) if given is None else given
        pointer, size = ctypes.c_void_p(values.ctypes.data), ctypes.c_size_t(values.nbytes)
        if failure := library.bench_move(array, (ctypes.c_uint64 * 4)(*box), pointer, size, given is not None):
            sys.exit(failure.decode())
        return values

    return move


def with_tensorstore(server: Server, path: str, task: Task, concurrency: int | None) -> Move:
    store = {"driver": "s3", "bucket": PRIVATE, "path": path, "endpoint": server.endpoint, "aws_region": "us-east-1"}
    context = {"cache_pool": {"total_bytes_limit": CACHE * task.cached}}
    context |= {"s3_request_concurrency": {"limit": concurrency}} if concurrency else {}
    array = tensorstore.open({"driver": "zarr3", "kvstore": store, "context": context}).result()
    return lambda box, given: (array[where(box)].read() if given is None else array[where(box)].write(given)).result()


def with_zarr_python(server: Server, path: str, concurrency: int | None) -> Move:
    options = server.storage_options() | (
        {"config_kwargs": {"max_pool_connections": concurrency}} if concurrency else {}
    )
    array = zarr.open_array(f"s3://{PRIVATE}/{path}", mode="r+", storage_options=options)

    def move(box: Box, given: np.ndarray | None) -> np.ndarray | None:
        with zarr.config.set({"async.concurrency": concurrency} if concurrency else {}):
            return array[where(box)] if given is None else array.__setitem__(where(box), given)

    return move


def race(task: Task, teams: list[list[Move]], values: np.ndarray, witness: Move) -> list[float]:
    """Gives each team's milliseconds for one box. One round opens the connections, and the next picks the member."""

    def measure(move: Move, turn: int, checked: bool = True) -> float:
        boxes = task.boxes(turn)
        for box in boxes if task.writes and checked else []:
            values[where(box)] += 1
        given = [np.ascontiguousarray(values[where(box)]) if task.writes else None for box in boxes]
        began = time.perf_counter()
        results = [move(box, part) for box, part in zip(boxes, given, strict=True)]
        taken = time.perf_counter() - began
        for box, result in zip(boxes, results, strict=True) if checked else []:
            assert np.array_equal(witness(box, None) if task.writes else result, values[where(box)]), task.name
        return taken * 1000 / len(boxes)

    for move in itertools.chain(*teams):
        measure(move, 0, checked=False)
    picked = [min(team, key=lambda move: measure(move, 1)) for team in teams]
    times: list[list[float]] = [[] for _ in teams]
    for turn in range(2, 2 + ROUNDS):
        for move, own in zip(picked, times, strict=True):
            if len(own) < 3 or own[0] < SLOW_MS:
                own.append(measure(move, turn, checked=not task.writes))
    return [statistics.median(own) for own in times]


def run(direct: Server, delayed: Server, tasks: list[Task]) -> None:
    axis = np.linspace(0, 20, SIDE, dtype=np.float32)
    noise = np.random.default_rng(0).integers(0, 16, (SIDE, SIDE))
    field = (np.round(np.sin(axis)[:, None] * np.cos(axis) * 1000) + noise).astype(np.float32)
    values = {"chunks": field, "shards": field.copy(), "shard": field.copy(), "table": np.resize(field, TABLE)}
    blosc = {"chunks": (CHUNK, CHUNK), "compressors": zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")}
    layouts = {
        "chunks": blosc,
        "shards": blosc | {"shards": (SHARD, SHARD)},
        "shard": blosc | {"shards": (SIDE, SIDE)},
        "table": {"chunks": (256, TABLE[1]), "shards": (TABLE[0] // TABLE_SHARDS, TABLE[1])},
    }
    for name, layout in layouts.items():
        zarr.create_array(
            f"s3://{PRIVATE}/{name}", data=values[name], storage_options=direct.storage_options(), **layout
        )
    print("| Task | zarr.h, ms | tensorstore, ms | zarr-python, ms | Speed against tensorstore | Against zarr-python |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for task in tasks:
        path = f"{task.layout}/"
        teams = [
            [ours(path, task)],
            [with_tensorstore(delayed, path, task, concurrency) for concurrency in (None, CONCURRENCY)],
            [with_zarr_python(delayed, path, concurrency) for concurrency in (None, CONCURRENCY)],
        ]
        own, first, second = race(task, teams, values[task.layout], with_tensorstore(direct, path, task, None))
        print(
            f"| {task.name} | {own:.0f} | {first:.0f} | {second:.0f} | {first / own:.2f} | {second / own:.2f} |",
            flush=True,
        )


def our_commits(url: str, threads: int) -> Callable[[np.ndarray], None]:
    library, dataset = ctypes.CDLL(str(BUILD / "remote/bench.so")), ctypes.c_void_p()
    library.bench_open_dataset.restype = library.bench_commit.restype = ctypes.c_char_p
    if failure := library.bench_open_dataset(ctypes.byref(dataset), url.encode(), threads):
        sys.exit(failure.decode())

    def commit(row: np.ndarray) -> None:
        if failure := library.bench_commit(dataset, ctypes.c_void_p(row.ctypes.data), ctypes.c_size_t(row.nbytes)):
            sys.exit(failure.decode())

    return commit


def xarray_commits(url: str, server: Server) -> Callable[[np.ndarray], None]:
    def commit(row: np.ndarray) -> None:
        dataset = xarray.Dataset({name: ("time", [value]) for name, value in zip(COLUMNS, row, strict=True)})
        dataset.to_zarr(url, storage_options=server.storage_options(), append_dim="time" if row[0] > 0 else None)

    return commit


def race_commits(direct: Server, delayed: Server) -> None:
    """The first commit is not timed, since it opens connections, and for xarray makes the dataset."""
    urls = [f"s3://{PRIVATE}/dataset{i}" for i in range(3)]
    commits = [our_commits(urls[0], 0), our_commits(urls[1], 1), xarray_commits(urls[2], delayed)]
    rows = np.arange(COMMITS * len(COLUMNS), dtype=np.float64).reshape(COMMITS, -1)
    times: list[list[float]] = [[] for _ in commits]
    for row, (commit, own) in itertools.product(rows, list(zip(commits, times, strict=True))):
        began = time.perf_counter()
        commit(row)
        own.append((time.perf_counter() - began) * 1000)
    for url in urls:
        group = zarr.open_group(url, mode="r", storage_options=direct.storage_options())
        assert np.array_equal([group[name][:] for name in COLUMNS], rows.T), url
    own, alone, peer = (statistics.median(own[1:]) for own in times)
    print("\n| Task | zarr.h, ms | with one thread, ms | xarray, ms | Speed against xarray |")
    print("| --- | ---: | ---: | ---: | ---: |")
    print(f"| {COMMIT} | {own:.0f} | {alone:.0f} | {peer:.0f} | {peer / own:.2f} |")


def main() -> None:
    if not (servers.PROGRAMS / "minio").exists():
        sys.exit("bench-remote needs MinIO: run tools/setup.sh")
    servers.isolate()
    warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=in_memory) as folder, servers.minio(Path(folder)) as direct:
        delayed = Server(servers.reserve_port())
        relay = [BUILD / "remote/delay", str(delayed.port), str(direct.port), str(DELAY_MS)]
        with servers.running(relay, Path(folder) / "delay.log") as process:
            servers.await_success(delayed.client().list_buckets, process)
            os.environ["AWS_ENDPOINT_URL"] = delayed.endpoint
            wanted = sys.argv[1] if len(sys.argv) > 1 else ""
            if tasks := [task for task in TASKS if re.search(wanted, task.name)]:
                run(direct, delayed, tasks)
            if re.search(wanted, COMMIT):
                race_commits(direct, delayed)


if __name__ == "__main__":
    main()
