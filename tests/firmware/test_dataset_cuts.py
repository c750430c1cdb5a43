"""A dataset on flash or a card after a cut anywhere, from its creation on, as xarray's default open finds it."""

import os
import re
import subprocess
import warnings
from collections import Counter

import numpy as np
import pytest
import xarray
from test_media import BATCH, PROGRAMS, QEMU, extract

APPENDS = 8 if os.environ.get("DATASETS_IN_FULL") == "1" else 2
NO_DATASET, WRONG = -1, None


def judge(store, mode):
    if not (store / "zarr.json").exists():
        return NO_DATASET
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        try:
            dataset = xarray.open_zarr(store, chunks=None).load()
        except ValueError:
            return WRONG
    if not dataset.variables:
        return NO_DATASET
    time = np.arange(dataset.sizes["time"])
    want = {"time": time, "level": 1000 + time % 50, "flow": 1 + time % 7}
    right = all(name in dataset and np.array_equal(dataset[name], values) for name, values in want.items())
    labelled = dataset.attrs.get("rows", 0) == (len(time) if mode == "labelled" else 0)
    return len(time) if right and labelled and not complaints else WRONG


def cut_everywhere(medium, mode, folder):
    """Counts the cuts by their kind, the firmware's verdict after its restart, and whether xarray is content."""
    outcomes, judged, image = Counter(), {}, folder / "image"
    command = [PROGRAMS / medium / "dataset_cuts", "plain", str(1 if mode == "control" else APPENDS), image]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, env={**os.environ, "DATASET_LOG": mode}, **pipes) as logger:
        for line in logger.stdout:
            kind, acknowledged, verdict = line.split()
            if kind != "sector":  # FatFs promises nothing for a cut within a call.
                store, least = extract(medium, image, folder / "out"), int(acknowledged)
                files = frozenset((path, path.read_bytes()) for path in store.rglob("*") if path.is_file())
                if files not in judged:
                    judged[files] = judge(store, mode)
                outcomes[kind, verdict, judged[files] in (least, 0 if least < 0 else least + BATCH)] += 1
            logger.stdin.write("\n")
    assert logger.returncode == 0
    print(f"\n{medium}, {mode}: {len(judged)} states, {dict(outcomes)}")
    return set(outcomes)


@pytest.mark.parametrize("mode", ["plain", "labelled"])
def test_a_dataset_on_littlefs_survives_a_cut_at_every_program_and_erase(mode, tmp_path):
    kinds = ("acknowledged", "program", "midprogram", "erase", "miderase")
    assert cut_everywhere("littlefs", mode, tmp_path) == {(kind, "good", True) for kind in kinds}


@pytest.mark.parametrize("mode", ["plain", "labelled"])
def test_a_dataset_on_fatfs_survives_a_cut_between_any_two_calls(mode, tmp_path):
    assert cut_everywhere("fatfs", mode, tmp_path) == {("acknowledged", "good", True), ("call", "good", True)}


def test_control_array_by_array_leaves_what_xarray_cannot_open(tmp_path):
    assert ("program", "lost", False) in cut_everywhere("littlefs", "control", tmp_path)


def run_station(folder, *options):
    command = ["bash", QEMU, "mps2-an386", PROGRAMS / "station-probed.elf", *options]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    print(f"\n{result.stdout}", end="")
    return result.stdout


def test_the_station_logs_on_a_cortex_m4_in_16_kib_and_resumes(tmp_path):
    run_station(tmp_path)
    (tmp_path / "flash.bin").rename(tmp_path / "before.bin")
    assert re.search(r"600 rows; .* of 16384", run_station(tmp_path, "-device", "loader,file=before.bin,addr=0x20000"))
    store = extract("littlefs", tmp_path / "flash.bin", tmp_path / "out")
    dataset, minute = xarray.open_zarr(store, chunks=None), np.arange(600)
    phase = minute % 50
    want = {"time": np.datetime64("2026-01-01T00:00") + minute, "temperature": np.where(minute % 2, 20.5, -3.25)}
    want |= {"pressure": 990 + phase, "wind": 7 * phase, "rain": phase % 3, "humidity": 40 + phase}
    assert set(dataset.variables) == set(want)
    for name, values in want.items():
        np.testing.assert_array_equal(dataset[name].values, values, name)
