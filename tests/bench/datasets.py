"""One row into a dataset of 21 arrays: against xarray, against the same work array by array, and by its length."""

import ctypes as c
import shutil
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import native
import numpy as np
import xarray
from measure import Entry, Figure, Plan, Ratio, Row, over, race, use_cores
from native import FLOOR, OURS, address, sizes
from peers import Work

XARRAY, BY_HAND, ALONE = "xarray", "array by array", "with single_writer"
NAMES = [f"v{k:02}" for k in range(20)]
ROW = np.dtype([("time", "i8"), *((name, "f4") for name in NAMES)])
FEW, MANY = 1000, 245 * 4096 + 1000
"""Both leave the last chunk equally full, since each commit codes that anew."""


def rows_from(first: int, count: int) -> np.ndarray:
    """Slow waves in steps of 0.01, as from sensors. They repeat with each chunk."""
    rows = np.empty(count, ROW)
    rows["time"] = np.arange(first, first + count)
    for k, name in enumerate(NAMES):
        rows[name] = np.round(20 + 5 * np.sin(rows["time"] % 4096 / (50 + k)), 2)
    return rows


class Dataset:
    def __init__(self, path: Path, sync: bool, single_writer: bool) -> None:
        self.library = native.library()
        self.library.bench_dataset_open.restype = c.c_void_p
        self.handle = c.c_void_p(self.library.bench_dataset_open(bytes(path), sync, single_writer))

    def __del__(self) -> None:
        self.library.bench_dataset_close(self.handle)

    def commit(self, rows: np.ndarray, rows_each: int = 1) -> None:
        self.library.bench_dataset_commit(self.handle, address(rows), *sizes(len(rows), rows_each))

    def by_hand(self, rows: np.ndarray) -> None:
        self.library.bench_dataset_by_hand(self.handle, address(rows), *sizes(len(rows)))


def append_with_xarray(path: Path, steps: list[xarray.Dataset]) -> None:
    with warnings.catch_warnings(action="ignore"):  # That v3 does not define consolidated metadata.
        for step in steps:
            step.to_zarr(path, append_dim="time")


class Log:
    """A dataset that one contestant goes on with, round after round."""

    def __init__(self, path: Path, length: int, sync: bool, single_writer: bool = False) -> None:
        shutil.rmtree(path, ignore_errors=True)
        self.path, self.length, self.dataset = path, length, Dataset(path, sync, single_writer)
        self.dataset.commit(rows_from(0, length), length)

    def entry(self, name: str, count: int, prepare: Callable[[np.ndarray], Work]) -> Entry:
        def next_rows() -> Work:
            self.length += count
            return prepare(rows_from(self.length - count, count))

        return Entry(name, next_rows, self.is_right)

    def is_right(self, _: object) -> bool:
        found, want = xarray.open_zarr(self.path, chunks=None), rows_from(0, self.length)
        return all(np.array_equal(found[name], want[name]) for name in ROW.names)

    def ours(self, count: int, name: str = OURS) -> Entry:
        return self.entry(name, count, lambda rows: partial(self.dataset.commit, rows))

    def by_hand(self, count: int) -> Entry:
        return self.entry(BY_HAND, count, lambda rows: partial(self.dataset.by_hand, rows))

    def with_xarray(self, count: int) -> Entry:
        def step(row: np.ndarray) -> xarray.Dataset:
            return xarray.Dataset({name: ("time", row[name]) for name in ROW.names})

        def prepare(rows: np.ndarray) -> Work:
            return partial(append_with_xarray, self.path, [step(row) for row in rows.reshape(-1, 1)])

        return self.entry(XARRAY, count, prepare)


def floor(folder: Path, count: int) -> Entry:
    """Only replaces as many files as those commits do, 43 each, by renaming. A batch is two files."""
    return Entry(FLOOR, lambda: partial(native.floor_append, folder, np.ones((43 * count // 2, 2048), "u1")))


def against_xarray(plan: Plan, folder: Path, case: str, threads: int) -> Row:
    """xarray is so much slower that it gets fewer rows."""
    count, fewer = 20, 10
    ours, by_hand, theirs = (Log(folder / name, FEW, False) for name in ("ours", "by-hand", "xarray"))
    entries = [ours.ours(count), Log(folder / "alone", FEW, False, True).ours(count, ALONE), by_hand.by_hand(count)]
    figures = race(plan, count, [*entries, theirs.with_xarray(count // fewer), floor(folder, count)])
    figures[XARRAY] = Figure(figures[XARRAY].value / fewer, figures[XARRAY].spread)
    ratios = [Ratio(XARRAY, over(figures, OURS, XARRAY), 60), Ratio(BY_HAND, over(figures, OURS, BY_HAND))]
    return Row("dataset", case, threads, "commits/s", figures, ratios)


def durably(plan: Plan, threads: int) -> Row:
    count = 10
    ours, by_hand = (Log(plan.disk / name, FEW, True) for name in ("ours", "by-hand"))
    alone = Log(plan.disk / "alone", FEW, True, True)
    figures = race(plan, count, [ours.ours(count), alone.ours(count, ALONE), by_hand.by_hand(count)])
    ratio = Ratio(BY_HAND, over(figures, OURS, BY_HAND), 3)
    return Row("dataset", "disk, with sync", threads, "commits/s", figures, [ratio])


def by_length(plan: Plan, threads: int) -> Row:
    count, few, many = 40, "a thousand rows", "a million rows"
    short, long = Log(plan.tmpfs / "ours", FEW, False), Log(plan.tmpfs / "long", MANY, False)
    figures = race(plan, count, [short.ours(count, few), long.ours(count, many)])
    ratio = Ratio("the time", over(figures, few, many), at_most=1.1)
    return Row("dataset", "tmpfs, after a million rows", threads, "commits/s", figures, [ratio])


def commits(plan: Plan) -> Iterator[Row]:
    threads = max(plan.threads)
    use_cores(threads)
    yield against_xarray(plan, plan.tmpfs, "tmpfs, no sync", threads)
    yield against_xarray(plan, plan.disk, "disk, no sync", threads)
    yield durably(plan, threads)
    yield by_length(plan, threads)
