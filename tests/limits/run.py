"""Measures how time and memory grow from a usual size to ten times that, and prints a table: run.py WORK_PROGRAM"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import zarr

REPEATS = 3
# Linear growth is 10. Caches and sorting add some; quadratic growth would be 100.
MOST_GROWTH = 20

GROUP = {"zarr_format": 3, "node_type": "group"}
ATTRIBUTES = {"units": "K", "long_name": "air temperature", "history": "regridded; " * 30}
V3_ARRAY = {
    "zarr_format": 3,
    "node_type": "array",
    "shape": [0, 2],
    "data_type": "float32",
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [100, 2]}},
    "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
    "fill_value": "NaN",
    "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
    "dimension_names": ["time", "axis"],
    "attributes": ATTRIBUTES,
}
V2_ARRAY = {
    "zarr_format": 2,
    "shape": [0, 2],
    "chunks": [100, 2],
    "dtype": "<f4",
    "compressor": {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1, "blocksize": 0},
    "fill_value": "NaN",
    "filters": None,
    "order": "C",
    "dimension_separator": ".",
}


def save(path: Path, document: dict) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))


def make_attributes(path: Path, count: int) -> None:
    save(path / "zarr.json", GROUP | {"attributes": {f"attribute {i}": i for i in range(count)}})


def make_children(path: Path, count: int) -> None:
    save(path / "zarr.json", GROUP)
    for i in range(count):
        save(path / f"a{i}/zarr.json", V3_ARRAY)


def make_copy(zarr_format: int, path: Path, count: int) -> None:
    """Groups of 100 arrays. Only the first array is stored, so any other can come from the copy alone."""
    groups, arrays = [f"g{i}" for i in range(count // 100)], [f"g{i // 100}/a{i % 100}" for i in range(count)]
    if zarr_format == 3:
        entries = dict.fromkeys(groups, GROUP) | dict.fromkeys(arrays, V3_ARRAY)
        copy = {"kind": "inline", "must_understand": False, "metadata": entries}
        save(path / "zarr.json", GROUP | {"consolidated_metadata": copy})
        for name in "g0", "g0/a0":
            save(path / name / "zarr.json", entries[name])
        return
    entries = dict.fromkeys([".zgroup", *(f"{name}/.zgroup" for name in groups)], {"zarr_format": 2})
    for name in arrays:
        entries |= {f"{name}/.zarray": V2_ARRAY, f"{name}/.zattrs": ATTRIBUTES}
    save(path / ".zmetadata", {"zarr_consolidated_format": 1, "metadata": entries})
    save(path / ".zgroup", entries[".zgroup"])


def make_strings(path: Path, count: int) -> None:
    array = zarr.create_array(path, shape=(count,), chunks=(count,), dtype=str, compressors=None)
    array[:] = np.strings.add(np.arange(count).astype("T"), " m")


def make_oversized(path: Path, count: int) -> None:
    save(path / "zarr.json", GROUP)
    os.truncate(path / "zarr.json", count)


def peer_gets_attributes(path: Path) -> None:
    attributes = zarr.open_group(path, mode="r").attrs
    for name in attributes:
        attributes[name]


def peer_opens_all(path: Path) -> None:
    zarr.open_group(path, mode="r").members(max_depth=None)


def peer_reads(path: Path) -> None:
    zarr.open_array(path, mode="r")[:]


@dataclass
class Work:
    name: str
    title: str
    peer: Callable[[Path], object] | None = None


INPUTS: list[tuple[str, Callable[[Path, int], None], int, list[Work]]] = [
    (
        "attributes",
        make_attributes,
        20_000,
        [Work("get-attributes", "get each by name", peer_gets_attributes), Work("set-attribute", "set one")],
    ),
    (
        "arrays in one group",
        make_children,
        2_000,
        [Work("open", "walk, and open each", peer_opens_all), Work("consolidate", "consolidate")],
    ),
    (
        "arrays in a v3 copy",
        partial(make_copy, 3),
        14_000,
        [Work("open-consolidated", "walk, and open each", peer_opens_all), Work("append", "append to one")],
    ),
    (
        "arrays in a v2 copy",
        partial(make_copy, 2),
        16_000,
        [Work("open-consolidated", "walk, and open each", peer_opens_all)],
    ),
    (
        "strings in one chunk",
        make_strings,
        500_000,
        [Work("read-strings", "read", peer_reads), Work("write-strings", "write")],
    ),
    ("bytes of metadata", make_oversized, 300_000_000, [Work("refuse", "refuse")]),
]


def ours(work: Work, path: Path, count: int) -> tuple[float, int]:
    runs = [subprocess.check_output([sys.argv[1], work.name, path, str(count)]).split() for _ in range(REPEATS)]
    return min(float(seconds) for seconds, _ in runs), min(int(peak) for _, peak in runs)


def theirs(work: Work, path: Path) -> float | None:
    if work.peer is None:
        return None
    start = time.process_time()
    work.peer(path)
    return time.process_time() - start


def main() -> int:
    warnings.simplefilter("ignore")
    failed = False
    print("| input at ten times | MB | work | seconds | growth | peak MB | growth | zarr-python's time over ours |")
    print("| --- " * 8 + "|")
    for title, make, count, works in INPUTS:
        with tempfile.TemporaryDirectory() as folder:
            usual, large = Path(folder, "usual"), Path(folder, "large")
            make(usual, count)
            make(large, 10 * count)
            size = sum(file.stat().st_size for file in large.rglob("*") if file.is_file())
            for work in works:
                peer = theirs(work, usual)
                (seconds, peak), (more_seconds, more_peak) = ours(work, usual, count), ours(work, large, 10 * count)
                failed |= max(more_seconds / seconds, more_peak / peak) > MOST_GROWTH
                print(
                    f"| {10 * count:,} {title} | {size / 1e6:.0f} | {work.title} | {more_seconds:.2g} "
                    f"| {more_seconds / seconds:.1f} | {more_peak / 1e6:.1f} | {more_peak / peak:.1f} "
                    f"| {f'{peer / seconds:.1f}' if peer else ''} |",
                    flush=True,
                )
    if failed:
        print(f"FAILED: something grew more than {MOST_GROWTH} times")
    return failed


sys.exit(main())
