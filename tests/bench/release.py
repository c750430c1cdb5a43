"""The synthetic rows' time and memory, beside those of an earlier release."""

import ctypes as c
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import native
import numpy as np
import peers
import scaling
import zarr
from appends import BATCH_LENGTH, LOG, MOVIES, batches_of
from arrays import check_and_wipe, random_boxes, touched_like
from layouts import Layout
from measure import Entry, Figure, Plan, Ratio, Row, time_once, use_cores
from native import OURS, RELEASE, address, sizes
from peers import Work

import kernels

BUILDS = OURS, RELEASE
ALLOWED = 1.05
FEWEST_PAIRS = 15
Contestant = Callable[[str], Work]  # Given a build, prepares its work.


def opened(build: str, path: Path, threads: int = 1, sync: bool = False) -> native.Array:
    """Release 1.0's benchmark always counts memory, so both builds do."""
    return native.Array(path, threads, sync, counts_memory=True, build=build)


def compare(plan: Plan, work: str, case: str, threads: int, prepare: Contestant, verify: Callable[[], bool]) -> Row:
    """The median ratio of runs in pairs, which cancels a machine's slow drift. Each build goes first in turn."""
    entries = [Entry(build, partial(prepare, build), lambda _: verify()) for build in BUILDS]
    for entry in entries:
        time_once(entry, verify=True)
    seconds: dict[str, list[float]] = {build: [] for build in BUILDS}
    end = time.perf_counter() + plan.seconds
    while len(seconds[OURS]) < FEWEST_PAIRS or time.perf_counter() < end:
        entries.reverse()
        for entry in entries:
            seconds[entry.name].append(time_once(entry, verify=False))
    low, ratio, high = statistics.quantiles(np.divide(seconds[OURS], seconds[RELEASE]))
    figures = {build: Figure(1000 * statistics.median(seconds[build])) for build in BUILDS}
    figures["ratio"] = Figure(ratio, (high - low) / 2 / ratio)
    return Row(work, case, threads, "ms", figures, [Ratio("its time", ratio, at_most=ALLOWED)])


def reads(plan: Plan, layout: Layout, threads: int) -> Row:
    path, out = layout.stored(plan.tmpfs), touched_like(layout.values)

    def prepare(build: str) -> Work:
        return partial(opened(build, path, threads).read, out)

    return compare(plan, "read", layout.name, threads, prepare, partial(check_and_wipe, out, layout.values, out))


def writes(plan: Plan, layout: Layout, threads: int) -> Row:
    path = plan.tmpfs / "written"

    def prepare(build: str) -> Work:
        layout.create(path)
        return partial(opened(build, path, threads).write, layout.values)

    return compare(plan, "write", layout.name, threads, prepare, partial(peers.holds, path, layout.values))


def boxes(plan: Plan, layout: Layout, threads: int) -> Row:
    path = layout.stored(plan.tmpfs)
    corners, _, expected = random_boxes(layout)
    out = touched_like(expected)

    def prepare(build: str) -> Work:
        return partial(opened(build, path, threads).read_boxes, corners, out)

    return compare(plan, "boxes", layout.name, threads, prepare, partial(check_and_wipe, out, expected, out))


def streams(plan: Plan, layout: Layout, threads: int) -> Row:
    path = plan.tmpfs / "written"

    def prepare(build: str) -> Work:
        replace(layout, shape=(0, *layout.shape[1:])).create(path)
        return partial(opened(build, path, threads).stream, layout.values)

    return compare(plan, "stream", layout.name, threads, prepare, partial(peers.holds, path, layout.values))


def appends(plan: Plan, sync: bool, threads: int) -> Row:
    path, batches = (plan.disk if sync else plan.tmpfs) / "log", batches_of(41 if sync else 205)

    def prepare(build: str) -> Work:
        LOG.create(path)
        return partial(opened(build, path, threads, sync).append, batches)

    case = "disk, with sync" if sync else "tmpfs, no sync"
    return compare(plan, "append", case, threads, prepare, partial(peers.holds, path, batches.ravel()))


def long_log(plan: Plan, chunks: int) -> Iterator[Row]:
    path, case = scaling.long_log(plan.tmpfs / f"log of {chunks}", chunks), f"{chunks} chunks"
    batches = batches_of(10 * LOG.chunks[0] // BATCH_LENGTH)

    def ends_with_batches() -> bool:
        return np.array_equal(zarr.open_array(path)[-batches.size :], batches.ravel())

    yield compare(
        plan, "append", case, 1, lambda build: partial(opened(build, path).append, batches), ends_with_batches
    )
    yield compare(
        plan, "open", case, 1, lambda build: partial(opened(build, path).reopen, scaling.OPENS), ends_with_batches
    )


def memory(plan: Plan, layout: Layout, threads: int) -> Iterator[Row]:
    def of_read(build: str) -> int:
        array = opened(build, layout.stored(plan.tmpfs), threads)
        array.read(np.empty_like(layout.values))
        return array.working_memory

    def of_write(build: str) -> int:
        layout.create(plan.tmpfs / "written")
        return opened(build, plan.tmpfs / "written", threads).write(layout.values).working_memory

    for work, peak in ("read", of_read), ("write", of_write):
        figures = {build: Figure(peak(build) / 1024) for build in BUILDS}
        ratio = Ratio("its memory", figures[OURS].value / figures[RELEASE].value, at_most=ALLOWED)
        yield Row(f"memory to {work}", layout.name, threads, "KiB", figures, [ratio])


def shuffles(plan: Plan, shuffle: kernels.Shuffle) -> Row:
    source, expected = map(kernels.aligned, shuffle.input_and_output())
    out = kernels.aligned(source)
    block = native.BenchBlock(address(source), address(out), out.size, shuffle.width, shuffle.bits, shuffle.undo)

    def prepare(build: str) -> Work:
        return partial(native.library(build).bench_shuffle_ours, c.byref(block), *sizes(kernels.REPEATS))

    case = f"{shuffle.name} {shuffle.width}"
    return compare(plan, "kernel", case, 1, prepare, partial(check_and_wipe, out, expected, out))


def lz4_decoder(plan: Plan, layout: Layout) -> Row:
    blocks, expected = kernels.lz4_streams(layout)
    packed, out = np.frombuffer(b"".join(blocks), np.uint8), np.empty_like(expected)
    offsets = np.cumsum([0, *map(len, blocks)], dtype=np.uint64)

    def decode(build: str) -> None:
        into = address(out), *sizes(kernels.STREAM_BYTES, kernels.STREAM_BYTES)
        for _ in range(kernels.STREAM_REPEATS):
            native.library(build).bench_lz4_decode(address(packed), address(offsets), *sizes(len(blocks)), *into)

    verify = partial(check_and_wipe, out, expected, out)
    return compare(plan, "LZ4 decoder", layout.name, 1, lambda build: partial(decode, build), verify)


def rows(plan: Plan) -> Iterator[Row]:
    for threads in plan.threads:
        use_cores(threads)
        for layout in plan.layouts:
            yield from (row(plan, layout, threads) for row in (reads, writes, boxes))
            yield from memory(plan, layout, threads)
            if layout.shards is not None:
                yield reads(plan, replace(layout, name=f"{layout.name} as one", shards=layout.shape), threads)
        yield from (appends(plan, sync, threads) for sync in (False, True))
        yield from (streams(plan, movie, threads) for movie in MOVIES)
    use_cores(1)
    for layout in scaling.BASE, scaling.MORE_DATA, scaling.FEW_CHUNKS, scaling.MORE_CHUNKS:
        yield from (row(plan, layout, 1) for row in (reads, writes))
        yield from memory(plan, layout, 1)
    for chunks in 10, 10**6:
        yield from long_log(plan, chunks)
    yield from (shuffles(plan, shuffle) for shuffle in kernels.SHUFFLES)
    for layout in plan.layouts:
        if layout.is_blosc and layout.chunks == Layout.chunks:
            yield lz4_decoder(plan, layout)
