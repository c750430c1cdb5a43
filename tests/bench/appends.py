"""Small appends against tensorstore, and streamed frames against our own bulk write."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import native
import numpy as np
import peers
from layouts import Layout
from measure import Entry, Plan, Ratio, Row, over, race, use_cores
from native import FLOOR, OURS
from peers import TENSORSTORE, Work

LOG = Layout("log", "shuffle", (4096,), dtype="int32", shape=(0,))
BATCH_LENGTH = 100
MOVIES = [
    Layout("a frame to a chunk", "shuffle", (1, 512, 1024), shape=(128, 512, 1024)),
    Layout("16 frames to a shard", "shuffle", (16, 128, 128), (16, 512, 1024), shape=(128, 512, 1024)),
]


def batches_of(count: int) -> np.ndarray:
    return np.arange(count * BATCH_LENGTH, dtype=LOG.dtype).reshape(count, BATCH_LENGTH)


def small_appends(plan: Plan, path: Path, sync: bool, threads: int) -> Row:
    batches = batches_of(41 if sync else 205)  # Whole chunks' worth, so that every degree of filling counts alike.

    def ours() -> Work:
        LOG.create(path)
        return partial(native.Array(path, threads, sync).append, batches)

    def tensorstore() -> Work:
        LOG.create(path)
        return partial(peers.append_with_tensorstore, peers.open_tensorstore(path, threads, sync), batches)

    def verify(_: object) -> bool:
        return peers.holds(path, batches.ravel())

    def floor() -> Work:
        LOG.create(path)
        return partial(native.floor_append, path, batches)

    entries = [Entry(OURS, ours, verify), Entry(TENSORSTORE, tensorstore, verify)]
    figures = race(plan, len(batches), entries if sync else [*entries, Entry(FLOOR, floor)])
    ratio = Ratio(TENSORSTORE, over(figures, OURS, TENSORSTORE), 1 if sync else 10)
    return Row("append", "disk, with sync" if sync else "tmpfs, no sync", threads, "appends/s", figures, [ratio])


def appends(plan: Plan) -> Iterator[Row]:
    for threads in plan.threads:
        use_cores(threads)
        yield small_appends(plan, plan.tmpfs / "log", False, threads)
        yield small_appends(plan, plan.disk / "log", True, threads)


def stream_of_layout(plan: Plan, layout: Layout, threads: int) -> Row:
    path, frames = plan.tmpfs / "written", layout.values

    def streamed() -> Work:
        replace(layout, shape=(0, *layout.shape[1:])).create(path)
        return partial(native.Array(path, threads).stream, frames)

    def bulk() -> Work:
        layout.create(path)
        return partial(native.Array(path, threads).write, frames)

    def verify(_: object) -> bool:
        return peers.holds(path, frames)

    figures = race(plan, frames.nbytes / 1e6, [Entry(OURS, streamed, verify), Entry("bulk write", bulk, verify)])
    ratio = Ratio("bulk write", over(figures, OURS, "bulk write"), 0.8)
    return Row("stream", layout.name, threads, "MB/s", figures, [ratio])


def stream(plan: Plan) -> Iterator[Row]:
    for threads in plan.threads:
        use_cores(threads)
        for layout in MOVIES:
            yield stream_of_layout(plan, layout, threads)
