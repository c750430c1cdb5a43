"""A dataset whose every value follows from its row, so that any state of a target can be judged."""

import os
import subprocess
from pathlib import Path

import numpy as np
import xarray as xr

ZARR = str(Path(os.environ.get("BUILD", "build")).resolve() / "zarr")
SOAK = bool(os.environ.get("SYNC_SOAK"))


def run(*words: object, given: bytes = b"", status: int = 0, env: dict[str, str] | None = None) -> str:
    done = subprocess.run([ZARR, *map(str, words)], input=given, capture_output=True, env=env, check=False)
    assert done.returncode == status, done.stderr.decode()
    return (done.stderr if status else done.stdout).decode()


def files(folder: str) -> dict[str, tuple[bytes, int]]:
    """Also tells a file that was written again from the one before."""
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


class Station:
    def __init__(
        self,
        path: str = "from",
        rows: int = 10,
        variables: int = 2,
        chunk: int = 4,
        version: int = 3,
        start: int = 0,
        offset: int = 0,
    ) -> None:
        self.path, self.rows, self.start, self.offset = path, 0, start, offset
        self.names = [f"v{index}" for index in range(variables)]
        columns = ",".join(["time:int64", *(f"{name}:float64" for name in self.names)])
        run("create", path, "--columns", columns, "--chunks", chunk, "--format", version, "--no-sync")
        self.append(rows)

    def value(self, row: int | np.ndarray, index: int) -> int | np.ndarray:
        return row * 100 + index + 1 + self.offset

    def append(self, count: int) -> None:
        lines = [",".join(["time", *self.names])]
        for row in range(self.rows, self.rows + count):
            values = [self.value(row, index) for index in range(len(self.names))]
            lines.append(",".join(map(str, [self.start + row + 1, *values])))
        run("append", self.path, "--csv", "--no-sync", given="\n".join(lines).encode())
        self.rows += count

    def rows_in(self, target: str, last: int | None = None, **options: object) -> int:
        """Checks the values that xarray finds there, all or the last few, and returns the length."""
        with xr.open_zarr(target, chunks=None, create_default_indexes=False, **options) as found:
            length = found.sizes["time"]
            rows = np.arange(max(length - (last or length), 0), length)
            tail = found.isel(time=slice(length - len(rows), None))
            np.testing.assert_array_equal(tail["time"], self.start + rows + 1)
            for index, name in enumerate(self.names):
                np.testing.assert_array_equal(tail[name], self.value(rows, index))
        return length
