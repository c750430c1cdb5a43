"""How time and working memory grow with the data, and with the number of chunks."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import native
import numpy as np
import peers
import zarr
from appends import BATCH_LENGTH, LOG, batches_of
from arrays import filling, touched_like
from layouts import Layout
from measure import Entry, Plan, Ratio, Row, over, race, use_cores
from peers import Work

# The base array is too large for a last-level cache, which would otherwise favour it alone.
BASE = Layout("base", "shuffle", (64, 128, 128), shape=(128, 512, 512))
MORE_DATA = Layout("10 x the data", "shuffle", BASE.chunks, shape=(1280, 512, 512))
FEW_CHUNKS = Layout("few chunks", "shuffle", (16, 16, 32), shape=(32, 512, 512))
MORE_CHUNKS = Layout("10 x the chunks", "shuffle", FEW_CHUNKS.chunks, shape=(320, 512, 512))
SAME_COST = 1.1
OPENS = 1000


def reading(plan: Plan, layout: Layout, memory: dict[str, int]) -> Entry:
    path, out = layout.stored(plan.tmpfs), touched_like(layout.values)
    array = native.Array(path, counts_memory=True)
    array.read(out)
    memory[layout.name] = array.working_memory
    out.fill(0)
    return filling(layout.name, lambda: partial(array.read, out), out, layout.values)


def writing(plan: Plan, layout: Layout, memory: dict[str, int]) -> Entry:
    path = plan.tmpfs / f"{layout.name} written"

    def prepare() -> Work:
        layout.create(path)
        return partial(native.Array(path, counts_memory=True).write, layout.values)

    def verify(array: object) -> bool:
        assert isinstance(array, native.Array)
        memory[layout.name] = array.working_memory
        return peers.holds(path, layout.values)

    return Entry(layout.name, prepare, verify)


def tenfold(plan: Plan) -> Iterator[Row]:
    for small, large in (BASE, MORE_DATA), (FEW_CHUNKS, MORE_CHUNKS):
        for work, entry in ("read", reading), ("write", writing):
            memory: dict[str, int] = {}
            figures = race(plan, 1, [entry(plan, layout, memory) for layout in (small, large)])
            # The metadata is held too, and its longer shape takes a byte more.
            kibibytes = {name: round(size / 1024) for name, size in memory.items()}
            ratios = [
                Ratio("the time", over(figures, small.name, large.name), at_most=11),
                Ratio("the memory", kibibytes[large.name] / kibibytes[small.name], at_most=1),
            ]
            yield Row("scaling", f"{work} {large.name}", 1, "runs/s", figures, ratios)


def long_log(path: Path, chunks: int) -> Path:
    """A log whose chunks all exist, as links to one file: writing a million would take longer than all the races."""
    log = LOG.create(path)
    log.append(np.arange(LOG.chunks[0], dtype=LOG.dtype))
    folder = os.open(path / "c", os.O_RDONLY)
    for chunk in range(1, chunks):
        os.link("0", str(chunk), src_dir_fd=folder, dst_dir_fd=folder)
    os.close(folder)
    log.resize((chunks * LOG.chunks[0],))
    return path


def long_logs(plan: Plan) -> Iterator[Row]:
    short, long = "ten chunks", "a million chunks"
    paths = {name: long_log(plan.tmpfs / name, chunks) for name, chunks in ((short, 10), (long, 10**6))}
    batches = batches_of(10 * LOG.chunks[0] // BATCH_LENGTH)

    def opening(name: str) -> Entry:
        return Entry(name, lambda: partial(native.Array(paths[name], counts_memory=True).reopen, OPENS))

    def appending(name: str) -> Entry:
        def verify(_: object) -> bool:
            return np.array_equal(zarr.open_array(paths[name])[-batches.size :], batches.ravel())

        return Entry(name, lambda: partial(native.Array(paths[name], counts_memory=True).append, batches), verify)

    for work, entry, count in ("open", opening, OPENS), ("append", appending, len(batches)):
        figures = race(plan, count, map(entry, paths))
        ratio = Ratio("the time", over(figures, short, long), at_most=SAME_COST)
        yield Row("scaling", f"{work} with {long}", 1, f"{work}s/s", figures, [ratio])


def scaling(plan: Plan) -> Iterator[Row]:
    use_cores(1)
    yield from tenfold(plan)
    yield from long_logs(plan)
