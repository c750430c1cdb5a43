"""Frame streams beside a bulk write. The frames are slices of a brain from mricron-data, tiled to 2048 x 2048 and given
a sensor's noise. zarr-python checks what each run wrote."""

import argparse
import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import zarr

sys.path.append(str(Path(__file__).parent.parent / "stream"))
from streaming import METHODS, halved

BENCH = Path(os.environ.get("BUILD", "build"), "bench")
BRAIN, BRAIN_SHAPE, NIFTI_HEADER = "/usr/share/mricron/templates/ch2better.nii.gz", (316, 370, 301), 352
SHAPE, DEPTHS, ROUNDS = (64, 2048, 2048), (1, 4), 7
SCALAR, NEON = 1, 4


def make_frames(path: Path) -> np.ndarray:
    """An offset of 100, 16 counts for each grey level, shot noise and 2 counts of read noise."""
    with gzip.open(BRAIN) as file:
        brain = np.frombuffer(file.read(), "u1", offset=NIFTI_HEADER).reshape(BRAIN_SHAPE)
    random, frames = np.random.default_rng(1), np.memmap(path, "u2", "w+", shape=SHAPE)
    for frame, section in zip(frames, brain[120:], strict=False):
        light = np.tile(section * np.float32(16), (6, 7))[: SHAPE[1], : SHAPE[2]]
        frame[...] = 100 + light + np.sqrt(light + 4) * random.standard_normal(light.shape, np.float32)
    return frames


def report(depth: int, what: str, figure: float, target: str) -> None:
    bound = float(target.split()[-1])
    met = figure >= bound if target.startswith("at least") else figure <= bound
    print(f"chunks {depth} deep: {what:<70}{figure:8.3f}  {'met' if met else 'MISSED'} ({target})", flush=True)


def run(work: str, frames: np.memmap, parent: Path, depth: int, number: int) -> tuple[list[np.ndarray], int]:
    """Returns the program's lines of figures, and the bytes that it stored."""
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        command = [BENCH / "streams", work, frames.filename, folder, str(depth), str(number)]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
        image, expected = zarr.open_group(f"{folder}/film", mode="r"), frames[-1]
        for level in sorted(image):
            if not np.array_equal(image[level][-1], expected):
                raise SystemExit(f"bench: {work} stored wrong values")
            expected = halved(expected)
        stored = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    return [np.array(line.split(), float) for line in lines], stored


def speed(frames: np.memmap, options: argparse.Namespace) -> None:
    for depth in DEPTHS:
        bulk, one, three = np.transpose(run("race", frames, options.tmpfs, depth, ROUNDS)[0])
        rates = [f"{frames.nbytes / np.median(seconds) / 1e6:.0f} MB/s" for seconds in (one, bulk, three)]
        report(
            depth, f"speed of a stream ({rates[0]}) to a bulk write ({rates[1]})", np.median(bulk / one), "at least 0.8"
        )
        report(depth, f"time of three levels ({rates[2]}) to one", np.median(three / one), "at most 1.5")


def memory(frames: np.memmap, options: argparse.Namespace) -> None:
    for depth in DEPTHS:
        for shard in 32, 1024:
            [(written, resident)], stored = run("memory", frames, options.tmpfs, depth, shard)
            limit = f"at most {40 if depth == 1 else 72}"
            report(depth, f"MB resident, three levels, shards of {shard} frames", resident * 1024 / 1e6, limit)
            report(depth, f"bytes written to bytes stored ({stored / 1e6:.0f} MB)", written / stored, "at most 1.05")


def latency(frames: np.memmap, options: argparse.Namespace) -> None:
    for depth in DEPTHS:
        [(shortest,), copies, pushes, (queued,)], _ = run("latency", frames, options.disk, depth, 70)
        copy, slow = np.median(copies) * 1e3, np.percentile(pushes, 99) * 1e3
        what = f"p99 of a push ({slow:.1f} ms) to a copy ({copy:.1f} ms), at {0.7 / shortest:.0f} frames/s"
        report(depth, what, slow / copy, "at most 3")
        print(f"  the median push took {np.median(pushes) * 1e3:.1f} ms, and at most {queued:.0f} frames were queued")


def instructions(rows: np.ndarray, dtype: int, method: str, kernels: int) -> float:
    """For each KiB of input. Start-up cancels out between a run that does the work twice and one that does it once."""
    totals = []
    for repeats in 1, 2:
        program = [BENCH / "streams_arm", kernels, dtype, METHODS.index(method), repeats]
        command = ["qemu-aarch64", "-plugin", BENCH / "count_plugin.so", *program]
        done = subprocess.run(list(map(str, command)), input=rows.tobytes(), capture_output=True, check=True)
        if done.stdout != halved(rows, method).tobytes():
            raise SystemExit(f"bench: wrong {method} on aarch64")
        totals.append(int(done.stderr))
    return (totals[1] - totals[0]) * 1024 / rows.nbytes


def arm(frames: np.memmap, _: argparse.Namespace) -> None:
    for name, dtype in {"uint8": 6, "uint16": 7, "float32": 11}.items():
        rows = frames[0].astype(name).reshape(-1, 4096 // np.dtype(name).itemsize)[200:264]
        for method in METHODS:
            scalar, neon = (instructions(rows, dtype, method, kernels) for kernels in (SCALAR, NEON))
            print(f"aarch64 instructions/KiB, {method} of {name}: NEON {neon:.0f}, scalar {scalar:.0f}", flush=True)


def main() -> None:
    parts: dict[str, Callable[[np.memmap, argparse.Namespace], None]] = {
        part.__name__: part for part in (speed, memory, latency, arm)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(parts))
    parser.add_argument("--tmpfs", type=Path, default=Path("/dev/shm"))
    parser.add_argument("--disk", type=Path, default=BENCH)
    options = parser.parse_args()
    if not Path(BRAIN).exists() or shutil.which("qemu-aarch64") is None:
        raise SystemExit("bench: this needs what tools/setup-bench.sh installs")
    with tempfile.TemporaryDirectory(dir=options.tmpfs) as folder:
        frames = make_frames(Path(folder, "frames"))
        for name in options.only.split(","):
            parts[name](frames, options)


if __name__ == "__main__":
    main()
