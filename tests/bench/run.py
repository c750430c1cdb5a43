"""Runs the benchmarks, prints each row as it comes, and saves them all for report.py. See docs/speed.md."""

import argparse
import ctypes
import json
import platform
import re
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import appends
import arm
import arrays
import datasets
import memory
import native
import package
import real
import release
import scaling
import sweep
from cases import CONTESTS
from layouts import LAYOUTS
from measure import CORES, Plan, Row, use_cores

import kernels

PER_LAYOUT = {"read": arrays.read, "write": arrays.write}
SECTIONS: dict[str, Callable[[Plan], Iterator[Row]]] = {
    "real": real.rows,
    "python": package.rows,
    "sweep": sweep.rows,
    "boxes": arrays.boxes,
    "append": appends.appends,
    "dataset": datasets.commits,
    "stream": appends.stream,
    "threads": arrays.second_thread,
    "memory": memory.memory,
    "scaling": scaling.scaling,
    "kernels": kernels.kernels,
    "lz4": kernels.lz4,
    "release": release.rows,
    "arm": arm.counts,
    "mca": arm.modelled_cycles,
}


def some_of(choices: Iterable[str]) -> Callable[[str], list[str]]:
    known = list(choices)

    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - {"", "all", *known}:
            raise argparse.ArgumentTypeError(f"{', '.join(sorted(unknown))} is not among {', '.join(known)}")
        return [choice for choice in known if text in ("", "all") or choice in text.split(",")]

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=some_of(PER_LAYOUT | SECTIONS), default="real")
    parser.add_argument("--rows", type=some_of(contest.name for contest in CONTESTS), default="")
    parser.add_argument("--sweep", type=re.compile, default="")
    parser.add_argument("--layouts", type=some_of(LAYOUTS), default="")
    thread_counts = [str(count + 1) for count in range(len(CORES))]
    parser.add_argument("--threads", type=some_of(thread_counts), default=",".join(thread_counts[:2]))
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--tmpfs", default="/dev/shm")
    parser.add_argument("--disk", default=native.BUILD)
    return parser.parse_args()


def setting() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    plain = native.library(native.PLAIN)
    versions = {
        "zarr-python": version("zarr"),
        "tensorstore": version("tensorstore"),
        "xarray": version("xarray"),
        "c-blosc": native.version_of("blosc_get_version_string", plain),
        "liblz4": native.version_of("LZ4_versionString", plain),
        "libzstd": native.version_of("ZSTD_versionString", plain),
    }
    if kernels.BLOSC2.exists():
        versions["c-blosc2"] = native.version_of("blosc2_get_version_string", ctypes.CDLL(kernels.BLOSC2))
    return f"{model[0]}, {len(CORES)} cores; " + ", ".join(f"{name} {number}" for name, number in versions.items())


def rows_of(plan: Plan, only: list[str]) -> Iterator[Row]:
    for layout in plan.layouts:
        for threads in plan.threads:
            use_cores(threads)
            for name, section in PER_LAYOUT.items():
                if name in only:
                    yield from section(plan, layout, threads)
    for name, section in SECTIONS.items():
        if name in only:
            yield from section(plan)


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Unwinds, so that the files in memory are removed.
    warnings.filterwarnings("ignore", "Numcodecs codecs are not in the Zarr version 3")
    print(setting(), flush=True)
    rows = []
    with (
        tempfile.TemporaryDirectory(prefix="zarr-bench-", dir=arguments.tmpfs) as tmpfs,
        tempfile.TemporaryDirectory(prefix="zarr-bench-", dir=arguments.disk) as disk,
    ):
        layouts, threads = [LAYOUTS[name] for name in arguments.layouts], list(map(int, arguments.threads))
        plan = Plan(layouts, threads, arguments.seconds, Path(tmpfs), Path(disk), arguments.rows, arguments.sweep)
        for row in rows_of(plan, arguments.only):
            print(row, flush=True)
            rows.append(row)
    results = {"setting": setting(), "rows": [asdict(row) for row in rows]}
    (native.BUILD / "results.json").write_text(json.dumps(results))
    targets = [ratio for row in rows for ratio in row.ratios if ratio.has_target]
    print(f"{sum(not ratio.missed for ratio in targets)} of {len(targets)} targets met")


if __name__ == "__main__":
    main()
