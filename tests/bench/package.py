"""The Python package at its default settings, beside our C and the peers, on real data."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import native
import numpy as np
import peers
from cases import BRAIN, FLOATS, GZIP, ZSTD, Case
from measure import Entry, Plan, Ratio, Row, over, race, use_cores
from native import FLOOR, OURS
from peers import PEERS
from real import Race, whole_reader

NAME, BOXES, SIDE = "zarrh", 300, 8
WHOLE = {"Blosc-LZ4, float32": FLOATS, "Blosc-LZ4, uint8": BRAIN, "zstd": ZSTD, "gzip": GZIP}
IN_BOXES = {"Blosc-LZ4, float32": (FLOATS, 3), "Blosc-LZ4, uint8": (BRAIN, 3), "zstd": (ZSTD, None)}
"""With the target. zstd cannot decode a part of a chunk, for any contestant."""


def open_ours(plan: Plan, case: Case, threads: int) -> object:
    sys.path.append(str(native.BUILD.parent / "python/site"))
    zarrh = importlib.import_module(NAME)
    return zarrh.open_array(zarrh.storage.LocalStore(case.stored(plan.tmpfs), threads=threads))


def whole_read(plan: Plan, title: str, case: Case, threads: int) -> Row:
    gathered, values = Race(plan, case, threads, ExitStack()), case.sample()
    gathered.add_readers(gathered.stored, whole_reader(values), ...)
    gathered.add_reader(NAME, partial(open_ours, plan, case, threads), lambda array: array[...], values)
    figures = race(plan, values.nbytes / 1e6, [entry for entry in gathered.entries if entry.name != FLOOR])
    ratios = [Ratio("peer", over(figures, NAME, *PEERS), 1), Ratio("our C", over(figures, NAME, OURS), 0.95)]
    return Row("read from Python", title, threads, "MB/s", figures, ratios)


def small_boxes(plan: Plan, title: str, case: Case, target: float | None, threads: int) -> Row:
    values = case.sample()
    corners = np.random.default_rng(5).integers(0, np.array(values.shape) - SIDE, (BOXES, values.ndim)).tolist()
    boxes = [tuple(slice(start, start + SIDE) for start in corner) for corner in corners]
    expected = np.stack([values[box] for box in boxes])
    out = np.empty_like(expected)

    def one_by_one(array: np.ndarray) -> np.ndarray:
        for index, box in enumerate(boxes):
            out[index] = array[box]
        return out

    def is_right(result: np.ndarray) -> bool:
        right = np.array_equal(result, expected)
        out[...] = 0
        return right

    readers = [(NAME, lambda: partial(one_by_one, open_ours(plan, case, threads)))]
    readers += peers.box_readers(case.stored(plan.tmpfs), threads, boxes, out)
    figures = race(plan, BOXES, [Entry(name, prepare, is_right) for name, prepare in readers])
    return Row(
        "boxes from Python", title, threads, "boxes/s", figures, [Ratio("peer", over(figures, NAME, *PEERS), target)]
    )


def rows(plan: Plan) -> Iterator[Row]:
    threads = max(plan.threads)
    use_cores(threads)
    for title, case in WHOLE.items():
        yield whole_read(plan, title, case, threads)
    for title, (case, target) in IN_BOXES.items():
        yield small_boxes(plan, title, case, target, threads)
