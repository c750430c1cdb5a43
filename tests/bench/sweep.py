"""Whole reads and writes in the orders, filters, codecs and types that the rows on real data leave out."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import native
import numcodecs
import numpy as np
import peers
import samples
import zarr
from measure import Entry, Plan, Ratio, Row, over, race, use_cores
from native import OURS
from peers import ZARR_PYTHON, Work
from zarr import codecs

LZ4 = numcodecs.Blosc("lz4", 5, numcodecs.Blosc.SHUFFLE)


@dataclass(frozen=True)
class Variant:
    title: str
    sample: samples.Sample
    settings: dict[str, object] = field(default_factory=dict)  # For zarr.create_array.

    def create(self, path: Path, values: np.ndarray) -> zarr.Array:
        shutil.rmtree(path, ignore_errors=True)
        usual = {"zarr_format": 2, "compressors": LZ4, "chunks": (512, 512) if values.ndim == 2 else (64, 64, 64)}
        return zarr.create_array(path, shape=values.shape, **({"dtype": values.dtype} | usual | self.settings))


def relief(dtype: str, scale: complex = 1, offset: float = 0) -> samples.Sample:
    """Whole chunks only: the delta filter cannot come back from the padding of an edge chunk if that is NaN."""
    return lambda: (samples.relief()[:2048, :4096].astype("f8") * scale + offset).astype(dtype)


def ending_in_nan() -> np.ndarray:
    values = relief("f4")()
    values[np.arange(len(values)) % 512 >= 128] = np.nan
    return values


def land() -> np.ndarray:
    return relief("f4")() > 0


def masked() -> np.ndarray:
    return np.where(land(), relief("f4", 0.37)(), np.float32("nan"))


def v3(*filters: object, **settings: object) -> dict[str, object]:
    return {"zarr_format": 3, "filters": filters, "compressors": codecs.BloscCodec(cname="lz4")} | settings


def filtered(title: str, sample: samples.Sample, *filters: numcodecs.abc.Codec) -> Variant:
    return Variant(title, sample, {"filters": filters})


def compressed(codec: numcodecs.abc.Codec | None, title: str) -> Variant:
    return Variant(title, relief("i2"), {"compressors": codec})


FLOATS, DOUBLES = relief("f4", 0.37), relief("f8", 0.37)
VARIANTS = [
    *(Variant(f"Fortran order, {name}", relief(name), {"order": "F"}) for name in ("int16", "float32", "float64")),
    Variant("Fortran order, uint8 volume", samples.brain, {"order": "F"}),
    Variant("Fortran order, zstd", FLOATS, {"order": "F", "compressors": numcodecs.Zstd(3)}),
    Variant("Fortran order, uncompressed", FLOATS, {"order": "F", "compressors": None}),
    Variant("transposed, float32", FLOATS, v3(codecs.TransposeCodec(order=(1, 0)))),
    Variant(
        "transposed, colours last",
        samples.relief_colours,
        v3(codecs.TransposeCodec(order=(1, 2, 0)), chunks=(3, 512, 512)),
    ),
    filtered("delta, float32", relief("f4"), numcodecs.Delta("f4")),
    filtered("delta, float64", relief("f8"), numcodecs.Delta("f8")),
    filtered("delta, float32 that ends in NaN", ending_in_nan, numcodecs.Delta("f4")),
    filtered("delta, int32 as int16", relief("i4"), numcodecs.Delta("i4", "i2")),
    filtered("delta, float64 as float32", relief("f8"), numcodecs.Delta("f8", "f4")),
    filtered("delta, float32 as int16", relief("f4"), numcodecs.Delta("f4", "i2")),
    filtered("delta, float16", relief("f2", 0.1), numcodecs.Delta("f2")),
    filtered("quantize, float16", relief("f2", 0.037), numcodecs.Quantize(0, "f2")),
    filtered("quantize, float32", FLOATS, numcodecs.Quantize(1, "f4")),
    filtered("quantize, float64", DOUBLES, numcodecs.Quantize(1, "f8")),
    filtered("quantize, float64 as float32", DOUBLES, numcodecs.Quantize(1, "f8", "f4")),
    filtered("quantize, float32 with NaN", masked, numcodecs.Quantize(1, "f4")),
    filtered("bitround, float32", FLOATS, numcodecs.BitRound(10)),
    filtered("bitround, float16", relief("f2", 0.37), numcodecs.BitRound(5)),
    filtered("fixedscaleoffset, float32 as int16", FLOATS, numcodecs.FixedScaleOffset(100, 4, "f4", "i2")),
    filtered("fixedscaleoffset, float64 as int32", DOUBLES, numcodecs.FixedScaleOffset(100, 10, "f8", "i4")),
    filtered("astype, float64 as float32", DOUBLES, numcodecs.AsType("f4", "f8")),
    filtered("astype, float32 as float16", FLOATS, numcodecs.AsType("f2", "f4")),
    filtered("astype, int64 as int16", relief("i8"), numcodecs.AsType("i2", "i8")),
    filtered("astype, large int64 as uint64", relief("i8", 1e9, 1.7e18), numcodecs.AsType("u8", "i8")),
    filtered("astype, complex128 as complex64", relief("c16", 0.37 + 1j), numcodecs.AsType("c8", "c16")),
    filtered("astype, large int64 as float64", relief("i8", 1e9, 1.7e18), numcodecs.AsType("f8", "i8")),
    filtered("astype, float64 as int64", relief("f8", 1e7), numcodecs.AsType("i8", "f8")),
    filtered("astype, bool as uint8", land, numcodecs.AsType("u1", "b1")),
    filtered("packbits", land, numcodecs.PackBits()),
    Variant("shuffle, then LZ4", FLOATS, {"filters": [numcodecs.Shuffle(4)], "compressors": numcodecs.LZ4()}),
    Variant("scale_offset, float32", FLOATS, v3(codecs.ScaleOffset(offset=5, scale=0.1))),
    compressed(None, "uncompressed"),
    compressed(numcodecs.LZ4(), "LZ4"),
    compressed(numcodecs.Zlib(1), "zlib"),
    *(compressed(numcodecs.Blosc(name, 3), f"Blosc-{name}") for name in ("blosclz", "lz4hc", "zlib")),
    *(
        compressed(codec, f"checksum, {codec.codec_id}")
        for codec in (numcodecs.CRC32(), numcodecs.CRC32C(), numcodecs.Adler32(), numcodecs.Fletcher32())
    ),
    Variant("type, bool", land),
    Variant("type, float16", relief("f2")),
    Variant("type, complex64", relief("c8", 1 + 1j)),
    Variant("type, big-endian complex128", relief("c16", 1 + 1j), {"dtype": ">c16"}),
    Variant("type, datetime64", relief("M8[s]")),
    Variant("type, 3 bytes", lambda: relief("i4")().view("S4").astype("S3")),
    Variant("type, 2 characters", lambda: (relief("u4", 0.01, 200)().repeat(2, axis=1)).view("U2")),
]


def same(one: np.ndarray, other: np.ndarray) -> bool:
    return np.array_equal(one, other.astype(one.dtype), equal_nan=one.dtype.kind == "f")


def readers(path: Path, threads: int, expected: np.ndarray) -> Iterator[Entry]:
    def ours(array: native.Array) -> np.ndarray:
        return array.read(np.empty_like(expected))

    yield Entry(OURS, lambda: partial(ours, native.Array(path, threads)), partial(same, expected))
    for opener in peers.zarr_python_openers(path, threads):
        yield Entry(ZARR_PYTHON, lambda opener=opener: partial(opener().__getitem__, ...), partial(same, expected))


def writers(variant: Variant, path: Path, threads: int, values: np.ndarray, expected: np.ndarray) -> Iterator[Entry]:
    def entry(name: str, prepare: Callable[[], Work]) -> Entry:
        def on_empty_array() -> Work:
            variant.create(path, values)
            return prepare()

        return Entry(name, on_empty_array, lambda _: same(expected, zarr.open_array(path)[...]))

    yield entry(OURS, lambda: partial(native.Array(path, threads).write, values))
    for opener in peers.zarr_python_openers(path, threads):
        yield entry(ZARR_PYTHON, lambda opener=opener: partial(opener().__setitem__, ..., values))


def rows(plan: Plan) -> Iterator[Row]:
    threads, path = max(plan.threads), plan.tmpfs / "swept"
    use_cores(threads)
    for variant in [variant for variant in VARIANTS if plan.sweep.search(variant.title)]:
        values = variant.sample()
        stored = variant.create(path, values)
        stored[...] = values
        expected = np.ascontiguousarray(stored[...], values.dtype)
        works = {"read": readers(path, threads, expected), "write": writers(variant, path, threads, values, expected)}
        for work, entries in works.items():
            figures = race(plan, values.nbytes / 1e6, entries)
            ratio = Ratio(ZARR_PYTHON, over(figures, OURS, ZARR_PYTHON), 1)
            yield Row(work, variant.title, threads, "MB/s", figures, [ratio])
