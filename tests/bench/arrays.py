"""Whole reads, whole writes, random boxes, and what a second thread gains."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import native
import numpy as np
import peers
from layouts import Layout, chunk_bytes_stored
from measure import CORES, Entry, Plan, Ratio, Row, over, race, use_cores
from native import FLOOR, OURS, PLAIN
from peers import PEERS, Preparation, Work

BOX_EDGE, BOX_COUNT = 8, 40


def check_and_wipe(out: np.ndarray, expected: np.ndarray, result: object) -> bool:
    """Wipes the buffer which all contestants share, so that none can pass on another's work."""
    same = np.array_equal(result, expected)
    out.fill(0)
    return same


def filling(name: str, prepare: Preparation, out: np.ndarray, expected: np.ndarray) -> Entry:
    """An entry that fills the shared buffer."""
    return Entry(name, prepare, partial(check_and_wipe, out, expected))


def touched_like(values: np.ndarray) -> np.ndarray:
    """A buffer whose pages exist already, so that the first contestant does not pay for them."""
    return np.ones_like(values)


def read(plan: Plan, layout: Layout, threads: int) -> Iterator[Row]:
    path, out = layout.stored(plan.tmpfs), touched_like(layout.values)
    readers = [(OURS, lambda: partial(native.Array(path, threads).read, out))]
    readers += peers.readers(path, threads, out)
    readers.append((PLAIN, lambda: partial(native.plain_read, path, layout, threads, out)))
    entries = [filling(name, prepare, out, layout.values) for name, prepare in readers]
    entries.append(Entry(FLOOR, lambda: partial(native.floor_read, path, layout, threads)))
    figures = race(plan, out.nbytes / 1e6, entries)
    ratios = [
        Ratio("peer", over(figures, OURS, *PEERS), 3 if layout.is_blosc else 1.3),
        Ratio(PLAIN, over(figures, OURS, PLAIN), 1.2 if layout.is_blosc else None),
        Ratio(FLOOR, over(figures, OURS, FLOOR), {"raw": None, "zstd": 0.85}.get(layout.codec, 0.75)),
    ]
    yield Row("read", layout.name, threads, "MB/s", figures, ratios)


def write(plan: Plan, layout: Layout, threads: int) -> Iterator[Row]:
    path, values = plan.tmpfs / "written", layout.values
    stored_bytes = {}

    def on_empty_array(prepare: Preparation) -> Work:
        layout.create(path)
        return prepare()

    def verify(name: str, _: object) -> bool:
        stored_bytes[name] = chunk_bytes_stored(path)
        return peers.holds(path, values)

    writers = [(OURS, lambda: partial(native.Array(path, threads).write, values))]
    writers += peers.writers(path, threads, values)
    if layout.is_blosc and layout.shards is None:
        writers.append((PLAIN, lambda: partial(native.plain_write, path, layout, threads, values)))
    entries = [Entry(name, partial(on_empty_array, prepare), partial(verify, name)) for name, prepare in writers]
    figures = race(plan, values.nbytes / 1e6, entries)
    ratios = [Ratio("peer", over(figures, OURS, *PEERS), 2 if layout.is_blosc else 1.1)]
    if PLAIN in figures:
        ratios.append(Ratio(PLAIN, over(figures, OURS, PLAIN)))
    fewest = min(stored_bytes[peer] for peer in PEERS)
    ratios.append(Ratio("peer's bytes", stored_bytes[OURS] / fewest, at_most=1.03 if layout.is_blosc else None))
    yield Row("write", layout.name, threads, "MB/s", figures, ratios)


def random_boxes(layout: Layout) -> tuple[np.ndarray, list[tuple[slice, ...]], np.ndarray]:
    """Their corners, their slices and their values."""
    corners = np.random.default_rng(2).integers(0, np.subtract(layout.shape, BOX_EDGE - 1), (BOX_COUNT, 3))
    slices = [tuple(slice(start, start + BOX_EDGE) for start in corner) for corner in corners.tolist()]
    return corners, slices, np.stack([layout.values[box] for box in slices])


def boxes_of_layout(plan: Plan, layout: Layout, threads: int) -> Row:
    path = layout.stored(plan.tmpfs)
    corners, slices, expected = random_boxes(layout)
    out = touched_like(expected)
    readers = [(OURS, lambda: partial(native.Array(path, threads).read_boxes, corners, out))]
    readers += peers.box_readers(path, threads, slices, out)
    figures = race(plan, BOX_COUNT, [filling(name, prepare, out, expected) for name, prepare in readers])
    return Row("boxes", layout.name, threads, "boxes/s", figures, [Ratio("peer", over(figures, OURS, *PEERS), 1.5)])


def boxes(plan: Plan) -> Iterator[Row]:
    for threads in plan.threads:
        use_cores(threads)
        ratios = []
        for layout in plan.layouts:
            row = boxes_of_layout(plan, layout, threads)
            ratios.append(row.ratios[0].value)
            yield row
        mean = Ratio("peer", statistics.geometric_mean(ratios), 4)
        yield Row("boxes", f"geometric mean of {len(ratios)}", threads, "", {}, [mean])


def second_thread_of_layout(plan: Plan, layout: Layout) -> Row:
    path, out = layout.stored(plan.tmpfs), touched_like(layout.values)

    def ours(threads: int) -> Work:
        use_cores(threads)
        return partial(native.Array(path, threads).read, out)

    def floor(threads: int) -> Work:
        use_cores(threads)
        return partial(native.floor_read, path, layout, threads)

    entries = [filling(f"{OURS} on {count}", partial(ours, count), out, layout.values) for count in (1, 2)]
    entries += [Entry(f"{FLOOR} on {count}", partial(floor, count)) for count in (1, 2)]
    figures = race(plan, out.nbytes / 1e6, entries)
    our_gain, floor_gain = (over(figures, f"{name} on 2", f"{name} on 1") for name in (OURS, FLOOR))
    ratios = [Ratio("the floor's gain", our_gain / floor_gain, 0.9)]
    return Row("second thread", layout.name, 2, "MB/s", figures, ratios)


def second_thread(plan: Plan) -> Iterator[Row]:
    if len(CORES) < 2:
        print("skipped: a second thread needs a second core")
        return
    for layout in plan.layouts:
        yield second_thread_of_layout(plan, layout)
        if layout.shards is not None:
            yield second_thread_of_layout(plan, replace(layout, name=f"{layout.name} as one", shards=layout.shape))
