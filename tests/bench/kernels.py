"""The shuffles against c-blosc's and c-blosc2's, and the built-in LZ4 decoder against liblz4."""

import ctypes as c
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import native
import numcodecs.lz4
import numpy as np
from arrays import filling
from layouts import Layout, field
from measure import Entry, Plan, Ratio, Row, over, race, use_cores
from native import OURS, OURS_LIBLZ4, address, sizes

BLOSC2 = Path(os.environ.get("DEPS", "")) / "blosc2/lib/libblosc2.so"
BLOCK_BYTES, REPEATS = 1 << 17, 500
STREAM_BYTES, STREAM_REPEATS = 1 << 16, 20


def shuffled(block: np.ndarray, width: int, bits: bool) -> np.ndarray:
    """The model against which every kernel is checked."""
    values = block.reshape(-1, width)
    if not bits:
        return values.T.ravel()
    return np.packbits(np.unpackbits(values, axis=1, bitorder="little").T, axis=1, bitorder="little").ravel()


def aligned(block: np.ndarray) -> np.ndarray:
    """A copy on a cache line's boundary, where c-blosc keeps its blocks."""
    room = np.empty(block.size + 64, np.uint8)
    copy = room[-room.ctypes.data % 64 :][: block.size]
    copy[:] = block
    return copy


@dataclass(frozen=True)
class Shuffle:
    bits: bool
    undo: bool
    width: int

    @property
    def name(self) -> str:
        return f"{'bit' * self.bits}{'un' * self.undo}shuffle"

    def input_and_output(self) -> tuple[np.ndarray, np.ndarray]:
        block = np.random.default_rng(3).integers(0, 256, BLOCK_BYTES, np.uint8)
        planes = shuffled(block, self.width, self.bits)
        return (planes, block) if self.undo else (block, planes)


SHUFFLES = [Shuffle(bits, undo, width) for bits in (False, True) for undo in (True, False) for width in (2, 4, 8)]


def race_shuffle(plan: Plan, shuffle: Shuffle) -> Row:
    source, expected = map(aligned, shuffle.input_and_output())
    out = aligned(source)
    block = native.BenchBlock(address(source), address(out), out.size, shuffle.width, shuffle.bits, shuffle.undo)

    def run(function: str, *more: object) -> np.ndarray:
        native.library()[function](c.byref(block), *sizes(REPEATS), *more)
        return out

    works = {OURS: partial(run, "bench_shuffle_ours"), "c-blosc": partial(run, "bench_shuffle_blosc")}
    if BLOSC2.exists():
        works["c-blosc2"] = partial(run, "bench_shuffle_blosc2", c.CDLL(BLOSC2)[f"blosc2_{shuffle.name}"])
    entries = [filling(name, lambda work=work: work, out, expected) for name, work in works.items()]
    figures = race(plan, REPEATS * out.size / 1e9, entries)
    ratios = [Ratio(name, over(figures, OURS, name), 1) for name in works if name != OURS]
    return Row("kernel", f"{shuffle.name} {shuffle.width}", 1, "GB/s", figures, ratios)


def kernels(plan: Plan) -> Iterator[Row]:
    use_cores(1)
    if not BLOSC2.exists():
        print("skipped: c-blosc2, which tools/setup-bench.sh installs")
    for shuffle in SHUFFLES:
        yield race_shuffle(plan, shuffle)


def lz4_streams(layout: Layout) -> tuple[list[bytes], np.ndarray]:
    """The streams of a few chunks that LZ4 shrinks, and what they decode to. Blosc stores the others plain."""
    chunks = np.concatenate(np.split(field(layout.dtype, (32, 128, 512)), 4, axis=2))
    blocks = chunks.view(np.uint8).reshape(-1, STREAM_BYTES * layout.width)
    planes = np.concatenate([shuffled(block, layout.width, layout.codec == "bitshuffle") for block in blocks])
    plain = planes.reshape(-1, STREAM_BYTES)
    size_prefix, level_5 = 4, 5
    packed = [numcodecs.lz4.compress(stream, level_5)[size_prefix:] for stream in plain]
    shrunk = [index for index, stream in enumerate(packed) if len(stream) < STREAM_BYTES]
    return [packed[index] for index in shrunk], plain[shrunk]


def race_lz4(plan: Plan, layout: Layout) -> Row:
    streams, expected = lz4_streams(layout)
    packed, out = np.frombuffer(b"".join(streams), np.uint8), np.empty_like(expected)
    offsets = np.cumsum([0, *map(len, streams)], dtype=np.uint64)

    def decode(build: str, pitch: int) -> np.ndarray:
        arguments = address(packed), address(offsets), *sizes(len(streams)), address(out), *sizes(STREAM_BYTES, pitch)
        for _ in range(STREAM_REPEATS):
            native.library(build).bench_lz4_decode(*arguments)
        return out

    def entry(name: str, build: str) -> Entry:
        check = filling(name, lambda: partial(decode, build, 0), out, expected)
        return Entry(name, check.prepare, lambda _: check.verify(decode(build, STREAM_BYTES)))

    figures = race(plan, STREAM_REPEATS * out.size / 1e6, [entry(OURS, OURS), entry("liblz4", OURS_LIBLZ4)])
    ratio = Ratio("liblz4", over(figures, OURS, "liblz4"), 0.8)
    return Row("LZ4 decoder", layout.name, 1, "MB/s", figures, [ratio])


def lz4(plan: Plan) -> Iterator[Row]:
    use_cores(1)
    for layout in plan.layouts:
        if layout.is_blosc and layout.chunks == Layout.chunks:
            yield race_lz4(plan, layout)
