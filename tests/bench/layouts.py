"""The data, and the ways in which it is stored."""

import math
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import peers
import zarr
from zarr.codecs import BloscCodec, ZstdCodec

Shape = tuple[int, ...]


@cache
def field(dtype: str, shape: Shape) -> np.ndarray:
    """A smooth 12-bit field plus noise of 0 to 7. Integers are rounded down; floats keep their noisy fraction."""
    random = np.random.default_rng(1)
    y, x = np.ogrid[: shape[1], : shape[2]]
    values = np.empty(shape, dtype)
    for z in range(shape[0]):
        smooth = 2044 + 1022 * np.sin(x / 61 + z / 83) * np.cos(y / 47) + 1022 * np.sin(z / 37 + y / 101)
        if values.dtype.kind == "f":
            values[z] = smooth + 7 * random.random(shape[1:])
        else:
            values[z] = smooth + random.integers(0, 8, shape[1:])
    return values


@dataclass(frozen=True)
class Layout:
    name: str
    codec: str  # raw or zstd; or Blosc-LZ4 with shuffle or bitshuffle.
    chunks: Shape = (128, 128, 128)
    shards: Shape | None = None
    dtype: str = "uint16"
    shape: Shape = (256, 512, 512)

    @property
    def is_blosc(self) -> bool:
        return self.codec.endswith("shuffle")

    @property
    def width(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def chunk_bytes(self) -> int:
        return math.prod(self.chunks) * self.width

    @property
    def values(self) -> np.ndarray:
        return field(self.dtype, self.shape)

    def create(self, path: Path) -> zarr.Array:
        """An empty array in place of whatever is at `path`."""
        shutil.rmtree(path, ignore_errors=True)
        if self.is_blosc:
            compressor = BloscCodec(cname="lz4", clevel=5, shuffle=self.codec, typesize=self.width)
        else:
            compressor = ZstdCodec() if self.codec == "zstd" else None
        return zarr.create_array(
            path, shape=self.shape, dtype=self.dtype, chunks=self.chunks, shards=self.shards, compressors=compressor
        )

    def stored(self, folder: Path) -> Path:
        """The field as zarr-python writes it, so that no reader meets blocks that were cut to suit it."""
        path = folder / self.name
        if not path.exists():
            self.create(path)
            peers.zarr_python_openers(path, threads=1)[0]()[:] = self.values
        return path


def chunk_bytes_stored(path: Path) -> int:
    return sum(file.stat().st_size for file in (path / "c").rglob("*") if file.is_file())


LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout("blosc", "shuffle"),
        Layout("blosc-bits", "bitshuffle"),
        Layout("blosc-shards", "shuffle", (32, 32, 32), (128, 256, 256)),
        Layout("blosc-small", "shuffle", (16, 16, 32)),
        Layout("blosc-float", "shuffle", dtype="float32", shape=(128, 512, 512)),
        Layout("raw", "raw"),
        Layout("zstd", "zstd"),
        Layout("zstd-shards", "zstd", (64, 64, 64), (256, 256, 256)),
    )
}
