"""Rechunks maps into series, and checks the bytes that are read and the peak memory. Linux only.

usage: rechunk.py COMMAND FOLDER GIB...
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import zarr

MEMORY = 128 << 20
MOST_READS = 2.5
PLACES = np.arange(0, 512, 7), np.arange(511, -1, -7)
# A child's peak starts at its parent's size, so a small process is the parent.
PARENT = """
import os, sys
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
read = lambda: int(open("/proc/self/io").read().split()[1])
before = read()
_, status, usage = os.wait4(child, 0)
print(read() - before, usage.ru_maxrss * 1024)
sys.exit(status != 0)
"""


def measure(arguments: list[str | Path]) -> tuple[int, int]:
    """Runs a program. Returns the bytes that all its read calls gave, and its peak resident size."""
    output = subprocess.run([sys.executable, "-S", "-c", PARENT, *arguments], check=True, stdout=subprocess.PIPE).stdout
    read, peak = map(int, output.split())
    return read, peak


def stored_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())


def make_maps(command: str, path: Path, count: int) -> np.ndarray:
    """Stores maps of 1 MiB: a smooth field with noise that does not repeat. Returns the values at PLACES."""
    y, x = np.ogrid[:512, :512]
    field = (280 + 20 * np.sin(y / 80) * np.cos(x / 50)).astype("f4")
    random, samples = np.random.default_rng(0), []
    layout = ["--shape", "0,512,512", "--chunks", "1,512,512", "--dtype", "float32", "--dims", "time,y,x"]
    with subprocess.Popen([command, "stream", path, *layout, "--no-sync"], stdin=subprocess.PIPE) as stream:
        for _ in range(count):
            values = np.round((field + random.random(field.shape, "f4")) * 64) / 64
            samples.append(values[PLACES])
            stream.stdin.write(values.data)
    assert stream.returncode == 0
    return np.array(samples)


def show(command: str, folder: Path, gib: int) -> bool:
    maps, series, count = folder / "maps", folder / "series", gib << 10
    samples = make_maps(command, maps, count)
    options = ["--chunks", "time=-1,y=8,x=8", "--memory", str(MEMORY), "--no-sync"]
    read, peak = measure([command, "copy", maps, series, *options])
    stored = stored_bytes(maps)
    print(f"{gib} GiB, {stored >> 20} MiB stored: read {read / stored:.2f} times that; peak {peak / 2**20:.1f} MiB")
    copy = zarr.open_array(series)
    assert np.array_equal(np.stack([copy[:, y, x] for y, x in zip(*PLACES, strict=True)], axis=1), samples)
    shutil.rmtree(maps)
    shutil.rmtree(series)
    return read <= MOST_READS * stored and peak <= MEMORY


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[2]) as scratch:
        results = [show(sys.argv[1], Path(scratch), int(size)) for size in sys.argv[3:]]
    sys.exit(not all(results))
