"""How the real data is stored, and the rows that are raced on it."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import samples
import zarr
from layouts import Shape
from zarr.codecs import BloscCodec, BytesCodec, GzipCodec, ZstdCodec
from zarr.codecs.numcodecs import Delta


@dataclass(frozen=True)
class Case:
    sample: samples.Sample
    chunks: Shape = (512, 512)
    codec: str = "blosc-lz4"  # Or blosc-zstd, zstd or gzip.
    shuffle: str = "shuffle"
    shards: Shape | None = None
    endian: str = "little"
    delta: bool = False

    @property
    def level(self) -> int:
        return 3 if self.codec == "zstd" else 5

    @property
    def is_plain_blosc(self) -> bool:
        return self.codec.startswith("blosc") and self.endian == "little" and not self.delta

    def create(self, path: Path) -> zarr.Array:
        """An empty array in place of whatever is at `path`."""
        shutil.rmtree(path, ignore_errors=True)
        values = self.sample()
        if self.codec.startswith("blosc"):
            cname = self.codec.removeprefix("blosc-")
            compressor = BloscCodec(cname=cname, clevel=self.level, shuffle=self.shuffle, typesize=values.itemsize)
        else:
            compressor = (ZstdCodec if self.codec == "zstd" else GzipCodec)(level=self.level)
        return zarr.create_array(
            path,
            shape=values.shape,
            dtype=values.dtype,
            chunks=self.chunks,
            shards=self.shards,
            filters=[Delta(dtype=values.dtype.str)] if self.delta else None,
            serializer=BytesCodec(endian=self.endian),
            compressors=compressor,
        )

    def stored(self, folder: Path) -> Path:
        """The data as zarr-python writes it, so that no reader meets blocks that were cut to suit it."""
        path = folder / f"case{hash(self):x}"
        if not path.exists():
            self.create(path)[:] = self.sample()
        return path


@dataclass(frozen=True)
class Contest:
    name: str  # For ROWS=.
    work: str  # A key of real.WORKS.
    title: str
    case: Case
    target: float  # Our speed over the faster Zarr peer's.
    or_of_floor: float | None = None  # This share of the floor's speed meets the target too.
    headline: bool = False  # It is in docs/speed.md.


FLOATS, SHORTS = Case(samples.relief), Case(samples.relief_int16)
BRAIN, COLOURS = Case(samples.brain, (64, 64, 64)), Case(samples.relief_colours, (1, 1024, 1024))
BITS, DELTA = replace(FLOATS, shuffle="bitshuffle"), replace(SHORTS, delta=True)
GZIP, BIG_ENDIAN = replace(BRAIN, codec="gzip"), replace(FLOATS, endian="big")
ZSTD, BLOSC_ZSTD = replace(FLOATS, codec="zstd"), replace(FLOATS, codec="blosc-zstd")
ROWS = Case(samples.relief_rows, (256, 90), "zstd", shards=(256 * 64, 90))
WINDS, VOLUME = Case(samples.winds, (1, 73, 144)), Case(samples.volume, (128, 128, 128))

CONTESTS = [
    Contest("read-float32", "read", "Blosc-LZ4, float32", FLOATS, 2.5, headline=True),
    Contest("read-uint8", "read", "Blosc-LZ4, uint8", BRAIN, 2.5, headline=True),
    Contest("read-colours", "read", "Blosc-LZ4, colour planes", COLOURS, 2.5),
    Contest("read-int16", "read", "Blosc-LZ4, int16", SHORTS, 2.5),
    Contest("read-bits", "read", "Blosc-LZ4, bit shuffle", BITS, 2.5),
    Contest("write-float32", "write", "Blosc-LZ4, float32", FLOATS, 1.8, headline=True),
    Contest("write-uint8", "write", "Blosc-LZ4, uint8", BRAIN, 1.8),
    Contest("write-int16", "write", "Blosc-LZ4, int16", SHORTS, 1.8),
    Contest("write-bits", "write", "Blosc-LZ4, bit shuffle", BITS, 1.8),
    Contest("read-zstd", "read", "zstd", ZSTD, 1.5, 0.9, headline=True),
    Contest("write-zstd", "write", "zstd", ZSTD, 1.2, 0.9, headline=True),
    Contest("read-blosc-zstd", "read", "Blosc-zstd", BLOSC_ZSTD, 1.5, 0.9),
    Contest("write-blosc-zstd", "write", "Blosc-zstd", BLOSC_ZSTD, 1.2, 0.9),
    Contest("read-gzip", "read", "gzip", GZIP, 2.5, headline=True),
    Contest("write-gzip", "write", "gzip", GZIP, 2, headline=True),
    Contest("read-delta", "read", "int16 with the delta filter", DELTA, 3, headline=True),
    Contest("write-delta", "write", "int16 with the delta filter", DELTA, 2),
    Contest("read-big-endian", "read", "big-endian", BIG_ENDIAN, 2.2),
    Contest("write-big-endian", "write", "big-endian", BIG_ENDIAN, 1.6),
    Contest("as-float32", "convert", "int16 as float32", SHORTS, 2, headline=True),
    Contest("every-other", "step", "every other value", FLOATS, 2),
    Contest("series", "series", "one place's series", WINDS, 2),
    Contest("shuffled-rows", "batch", "2048 shuffled rows", ROWS, 2, headline=True),
    Contest("cat-blosc", "zarr cat --raw", "Blosc-LZ4", VOLUME, 2, headline=True),
    Contest("cat-zstd", "zarr cat --raw", "zstd", replace(VOLUME, codec="zstd"), 1.3),
    Contest("command-write", "zarr write", "Blosc-LZ4", VOLUME, 1.5),
    Contest("cold-disk", "cold read", "Blosc-LZ4, float32", FLOATS, 1),
]
