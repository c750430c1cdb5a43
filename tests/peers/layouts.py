"""Random array layouts, described to zarr.h or spelt out as the specifications have them."""

import json
import math
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zarr
from binding import Array, Lengths, numpy_type, to_bytes

NUMBERS = ["bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
NUMBERS += ["float16", "float32", "float64", "complex64", "complex128"]
TEXTS = ["", "a", "é🌍", 'quote"\\', "longer " * 30]


@dataclass
class Layout:
    dtype: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    format: int
    fill: object
    suits_tensorstore: bool
    suits_zarr_python: bool = True


def random_values(rng: random.Random, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    generator = np.random.default_rng(rng.getrandbits(32))
    if numpy_type(dtype).hasobject:
        choices = np.array(TEXTS if dtype == "string" else [*map(to_bytes, TEXTS), b"\xff\x00x"], object)
        return choices[generator.integers(len(choices), size=math.prod(shape))].reshape(shape)
    values = generator.integers(0, rng.choice([1, 2, 100, 30000]), shape)
    if dtype.startswith("complex"):
        values = values / 4 - 1j * generator.integers(0, 9, shape)
    return np.asarray(values % 2 if dtype == "bool" else values).astype(dtype, order=rng.choice("CF"))


def random_layout(rng: random.Random) -> Layout:
    dtype = rng.choice([*NUMBERS, "string", "string", "bytes"])
    rank = rng.choice([int(dtype == "bytes"), 1, 1, 2, 2, 2, 3, 3, 4])  # zarr-python cannot write 0-d bytes.
    longest = [1, 3000, 70, 18, 8][rank]
    shape = tuple(rng.randint(0 if rng.random() < 0.1 else 1, longest) for _ in range(rank))
    chunks = tuple(rng.randint(longest // 5 + 1, longest * 2 // 3) for _ in range(rank))
    fill = random_values(rng, dtype, (1,))[0]
    if dtype.startswith("float") and rng.random() < 0.4:
        fill = np.dtype(dtype).type(rng.choice([np.nan, -np.inf, 0.1]))
    return Layout(dtype, shape, chunks, rng.choice([2, 3, 3]), fill, dtype in NUMBERS)


def create_by_us(rng: random.Random, path: Path, layout: Layout) -> None:
    v3, fill = layout.format == 3, layout.fill
    fill = fill.tobytes() if layout.dtype in NUMBERS else to_bytes(fill)
    desc = dict(shape=Lengths(*layout.shape), format=layout.format, fill=fill, fill_size=len(fill))
    desc |= dict(
        codec=rng.randrange(9), level=rng.randrange(4), shuffle=rng.randrange(3), block_size=rng.choice([0, 600])
    )
    desc |= {flag: rng.random() < 0.3 for flag in ("v2_keys", "big_endian", "order_f", "index_first")}
    desc |= dict(checksum=v3 and rng.random() < 0.3, separator=rng.choice([b"\0", b".", b"/"]))
    if rng.random() < 0.9:
        desc["chunks"] = Lengths(*layout.chunks)
    if v3 and rng.random() < 0.5:
        desc["shards"] = Lengths(*(length * rng.randint(1, 3) for length in layout.chunks))
    layout.suits_tensorstore &= desc["codec"] < (7 if v3 else 8)  # It has no lz4, nor zlib in v3.
    Array(path, layout.dtype, len(layout.shape), desc)


def codec(name: str, **configuration: object) -> dict:
    return {"name": name, "configuration": configuration}


def is_own_inverse(transpose: dict) -> bool:
    order = transpose["configuration"].get("order", [])
    return [order[axis] for axis in order] == sorted(order)


def random_compressors(rng: random.Random) -> list[dict]:
    blosc = codec(
        "blosc",
        cname=rng.choice(["blosclz", "lz4", "lz4hc", "zlib", "zstd"]),
        clevel=rng.randint(0, 5),
        shuffle=rng.choice(["noshuffle", "shuffle", "bitshuffle"]),
        typesize=rng.choice([1, 2, 3, 4, 8]),
        blocksize=rng.choice([0, 512]),
    )
    choices = [
        blosc,
        blosc,
        codec("zstd", level=1, checksum=rng.random() < 0.5),
        codec("gzip", level=1),
        {"name": "crc32c"},
    ]
    return rng.sample(choices, rng.choice([0, 1, 1, 1, 2]))


def random_codecs(rng: random.Random, layout: Layout, unit: list[int], nesting: int) -> list[dict]:
    """Codecs for a unit of that shape, whose lengths can be halved `nesting` times."""
    codecs, untransposed = [], unit
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2]) if unit else 0):
        order = rng.sample(range(len(unit)), len(unit))
        codecs.append(codec("transpose", order=order))
        unit = [unit[axis] for axis in order]
    if nesting == 0:
        serialiser = {"string": codec("vlen-utf8"), "bytes": codec("vlen-bytes")}.get(layout.dtype)
        return [*codecs, serialiser or codec("bytes", endian=rng.choice(["little", "big"])), *random_compressors(rng)]
    inner = [length // rng.choice([1, 2, 2]) for length in unit]
    index = [codec("bytes", endian=rng.choice(["little", "little", "big"])), {"name": "crc32c"}][: rng.randint(1, 2)]
    if rng.random() < 0.2:
        index.insert(0, codec("transpose", order=rng.sample(range(len(unit) + 1), len(unit) + 1)))
    shard = codec(
        "sharding_indexed",
        chunk_shape=inner,
        codecs=random_codecs(rng, layout, inner, nesting - 1),
        index_codecs=index,
        index_location=rng.choice(["start", "end"]),
    )
    after = random_compressors(rng) if rng.random() < 0.3 else []
    # tensorstore 0.1.65 has no codecs after a shard, and differs from zarr-python and the specification on a shard's
    # transpose that is not its own inverse. zarr-python 3.4 checks the inner shape against the untransposed one.
    layout.suits_tensorstore &= not after and len(codecs) < 2 and all(map(is_own_inverse, codecs + index[:1]))
    layout.suits_zarr_python &= all(outer % length == 0 for outer, length in zip(untransposed, inner, strict=True))
    return [*codecs, shard, *after]


def create_by_zarr_python(rng: random.Random, path: Path, layout: Layout) -> None:
    dtype = {"string": str, "bytes": zarr.dtype.VariableLengthBytes()}.get(layout.dtype, layout.dtype)
    common = dict(shape=layout.shape, fill_value=layout.fill, zarr_format=layout.format)
    keys = {"name": rng.choice(["default", "v2"]) if layout.format == 3 else "v2", "separator": rng.choice("./")}
    if layout.format == 2:
        blosc = {
            "id": "blosc",
            "cname": rng.choice(["lz4", "blosclz", "zstd"]),
            "clevel": 3,
            "shuffle": rng.randint(-1, 2),
        }
        compressor = rng.choice(
            [None, blosc, blosc, {"id": "lz4"}, *({"id": name, "level": 1} for name in ("zstd", "gzip", "zlib"))]
        )
        layout.suits_tensorstore &= compressor != {"id": "lz4"}
        if layout.dtype in NUMBERS:
            dtype = np.dtype(dtype).newbyteorder(rng.choice("<>"))
        zarr.create_array(
            path,
            dtype=dtype,
            chunks=layout.chunks,
            compressors=compressor,
            order=rng.choice("CF"),
            chunk_key_encoding=keys,
            **common,
        )
        return
    nesting = rng.choice([0, 0, 1, 1, 2]) if layout.shape else 0
    unit = [(length // 2**nesting + 1) * 2**nesting for length in layout.chunks]
    zarr.create_array(path, dtype=dtype, chunks=tuple(unit), chunk_key_encoding=keys, **common)
    metadata = json.loads((path / "zarr.json").read_text())
    while True:
        layout.suits_tensorstore, layout.suits_zarr_python = layout.dtype in NUMBERS, True
        metadata["codecs"] = random_codecs(rng, layout, unit, nesting)
        if layout.suits_tensorstore or layout.suits_zarr_python:
            (path / "zarr.json").write_text(json.dumps(metadata))
            return
