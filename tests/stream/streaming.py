"""NumPy's pyramid, and the ways to run `zarr stream` and to read what it wrote."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorstore
import zarr

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
ALL = slice(None)
METHODS = ["mean", "nearest", "min", "max"]


def mean_of_integers(corners: np.ndarray) -> np.ndarray:
    """With Python's integers, since 64 bits are too many for a float. Halves go to the even neighbour."""
    quotient, remainder = (total := corners.astype(object).sum(0)) // 4, total % 4
    return quotient + ((remainder > 2) | ((remainder == 2) & (quotient % 2 == 1))).astype(object)


def halved(values: np.ndarray, method: str = "mean") -> np.ndarray:
    """An edge that is taken twice has the mean, minimum and maximum of the pixels that are there."""
    even = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(0, length % 2) for length in values.shape[-2:]], "edge")
    corners = np.stack([even[..., y::2, x::2] for x in (0, 1) for y in (0, 1)])
    if method != "mean":
        return {"nearest": corners[0], "min": corners.min(0), "max": corners.max(0)}[method]
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            return ((corners[0] + corners[1]) + (corners[2] + corners[3])) / 4
    return (mean_of_integers(corners) if values.itemsize == 8 else corners.mean(0).round()).astype(values.dtype)


def pyramid(values: np.ndarray, levels: int, method: str = "mean") -> list[np.ndarray]:
    return [values] + (pyramid(halved(values, method), levels - 1, method) if levels > 1 else [])


@dataclass
class Film:
    """Noise without zeros, so that a blank pixel shows."""

    shape: tuple[int, ...]
    options: str
    levels: int = 0

    def __post_init__(self) -> None:
        self.values = np.random.default_rng(1).integers(1, 1 << 16, self.shape, "u2")
        self.frames = self.values.reshape(-1, *self.shape[-2:])
        self.per_step = len(self.frames) // self.shape[0]
        self.arrays = dict(zip("0123" if self.levels else [""], pyramid(self.values, self.levels), strict=False))

    def command(self, path: Path | str, *more: str) -> list[Path | str]:
        options = ["--shape", ",".join(map(str, [0, *self.shape[1:]])), "--dtype", "uint16", *self.options.split()]
        return [BUILD / "zarr", "stream", path, *options, *(["--levels", str(self.levels)] * (self.levels > 0)), *more]

    def start(self, path: Path | str, *more: str, **options: object) -> subprocess.Popen[bytes]:
        return subprocess.Popen(self.command(path, *more), stdin=subprocess.PIPE, stderr=subprocess.PIPE, **options)

    def run(
        self, path: Path | str, *more: str, frames: slice = ALL, extra: bytes = b"", **options: object
    ) -> subprocess.CompletedProcess[bytes]:
        data = self.frames[frames].tobytes() + extra
        return subprocess.run(self.command(path, *more), input=data, capture_output=True, timeout=120, **options)

    def check(self, path: Path | str, **options: object) -> set[int]:
        """All that lies inside the shapes is right, for each peer. Returns the lengths that they saw."""
        lengths = set()
        for name, values in self.arrays.items():
            readings = [zarr.open_array(f"{path}/{name}", mode="r", **options)[...]]
            if isinstance(path, Path):
                driver = "zarr3" if (path / name / "zarr.json").exists() else "zarr"
                spec = {"driver": driver, "kvstore": f"file://{path / name}"}
                readings.append(tensorstore.open(spec).result().read().result())
            if self.levels:
                readings.append(zarr.open_consolidated(path, mode="r", **options)[name][...])
            for reading in readings:
                assert np.array_equal(reading, values[: len(reading)]), f"{path}/{name}"
                lengths.add(len(reading))
        return lengths
