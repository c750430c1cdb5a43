"""What the firmware leaves on its flash or card, extracted by other tools and read by xarray."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import xarray

PROGRAMS = Path(os.environ.get("BUILD", "build"), "firmware").resolve()
QEMU = Path(__file__).with_name("qemu.sh").resolve()
APPENDS = os.environ.get("POWER_CUT_APPENDS", "14")
BATCH = 90

# A cut can leave a temporary beside a group's metadata.
pytestmark = pytest.mark.filterwarnings("ignore:Object at .*__new is not recognized")


def sensor(rows):
    time, channel = np.ogrid[:rows, :4]
    return 1 + 1000 * channel + time % 500 + time * time % 13


def extract(medium, image, folder):
    shutil.rmtree(folder, ignore_errors=True)
    if medium == "littlefs":
        subprocess.run([PROGRAMS.parent / "littlefs-extract", image, folder], check=True, capture_output=True)
    elif medium == "exfat":
        subprocess.run(
            ["tsk_recover", "-a", "-i", "raw", "-f", "exfat", image, folder], capture_output=True, timeout=120
        )
    else:
        folder.mkdir()
        # It fails while the card is still empty, and on damage; either shows in what is missing.
        subprocess.run(["mcopy", "-s", "-n", "-i", image, "::log.zarr", folder], capture_output=True, timeout=120)
    return folder / "log.zarr"


def rows_in(store, cache):
    """How many rows xarray finds: -1 if there is no array, None if any is wrong."""
    files = frozenset((path, path.read_bytes()) for path in store.rglob("*") if path.is_file())
    if files not in cache:
        cache[files] = -1
        if (store / "samples/zarr.json").exists():
            samples = xarray.open_zarr(store, consolidated=False, chunks=None)["samples"]
            cache[files] = len(samples) if np.array_equal(samples, sensor(len(samples))) else None
    return cache[files]


def has_torn_entry(image):
    """Whether an exFAT directory entry that lies across two sectors has only one of them written."""
    report = subprocess.run(["fsck.exfat", "-n", image], capture_output=True, text=True)
    return re.search("checksum of a file is wrong|failed to get (stream|name) dentry", report.stdout + report.stderr)


def cut_everywhere(medium, layout, folder):
    """Counts the cuts by their kind, the firmware's verdict after its restart, and whether xarray is content."""
    outcomes, cache, image = Counter(), {}, folder / "image"
    command = [PROGRAMS / medium / "power_cuts", layout, APPENDS, image]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as logger:
        for line in logger.stdout:
            kind, acknowledged, verdict = line.split()
            if medium == "exfat" and verdict != "good" and has_torn_entry(image):
                kind = "torn entry"
            least = int(acknowledged)
            allowed = (least, 0 if least < 0 else least + BATCH)
            outcomes[kind, verdict, rows_in(extract(medium, image, folder / "out"), cache) in allowed] += 1
            logger.stdin.write("\n")
    assert logger.returncode == 0
    assert rows_in(folder / "out/log.zarr", cache) == int(APPENDS) * BATCH
    print(f"\n{medium}, {layout}: {dict(outcomes)}")
    return outcomes


@pytest.mark.parametrize("layout", ["plain", "sharded"])
def test_littlefs_survives_a_cut_at_every_program_and_erase(layout, tmp_path):
    kinds = ("acknowledged", "program", "midprogram", "erase", "miderase")
    assert set(cut_everywhere("littlefs", layout, tmp_path)) == {(kind, "good", True) for kind in kinds}


@pytest.mark.parametrize("layout", ["plain", "sharded"])
def test_fatfs_survives_a_cut_between_any_two_calls(layout, tmp_path):
    outcomes = cut_everywhere("fatfs", layout, tmp_path)
    promised = {outcome for outcome in outcomes if outcome[0] != "sector"}
    assert promised == {("acknowledged", "good", True), ("call", "good", True)}
    # With no cut, no cluster is lost or shared.
    subprocess.run(["fsck.fat", "-n", tmp_path / "image"], check=True)


@pytest.mark.parametrize("layout", ["plain", "sharded"])
def test_exfat_survives_a_cut_unless_it_tears_a_directory_entry(layout, tmp_path):
    outcomes = cut_everywhere("exfat", layout, tmp_path)
    promised = {outcome for outcome in outcomes if outcome[0] not in ("sector", "torn entry")}
    assert promised == {("acknowledged", "good", True), ("call", "good", True)}
    assert all(xarray_is_content for _, _, xarray_is_content in outcomes)
    assert sum(count for (_, verdict, _), count in outcomes.items() if verdict != "good") < outcomes.total() / 40
    subprocess.run(["fsck.exfat", "-n", tmp_path / "image"], check=True)


def run_on_microbit(program, folder, *options):
    result = subprocess.run(
        ["bash", QEMU, "microbit", PROGRAMS / program, *options], cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
    print(f"\n{result.stdout}", end="")
    return result.stdout


def test_the_logger_runs_on_a_microbit_and_resumes(tmp_path):
    run_on_microbit("logger-probed.elf", tmp_path)
    (tmp_path / "flash.bin").rename(tmp_path / "before.bin")
    output = run_on_microbit("logger-probed.elf", tmp_path, "-device", "loader,file=before.bin,addr=0x20000")
    free, query, peak = map(
        int, re.search(r"(\d+) bytes are free.* (\d+)\n2000 rows; pool peak (\d+) of 8192", output).groups()
    )
    assert peak - (8192 - free) <= query <= free
    assert rows_in(extract("littlefs", tmp_path / "flash.bin", tmp_path / "out"), {}) == 2000
    metadata = (tmp_path / "out/log.zarr/samples/zarr.json").read_text()
    assert metadata == json.dumps(json.loads(metadata), separators=(",", ":")) + "\n"
    assert len(metadata) <= 512  # The most that littlefs keeps inline in blocks of 4 KiB.
    print(f"zarr.json takes {len(metadata)} bytes")


def test_the_calibration_table_reads_from_rom(tmp_path):
    tables = xarray.open_zarr(PROGRAMS / "calibration.zarr", consolidated=False, chunks=None)
    table, output = tables["microvolts"].values, run_on_microbit("calibration-probed.elf", tmp_path)
    found = re.findall(r"microvolts\[(\d+)]\[(\d+)] = (-?\d+)", output)
    assert f"gain[9] = {tables['gain'].values[9]}\n" in output
    assert len(found) == 3
    assert [int(value) for _, _, value in found] == [table[int(row), int(column)] for row, column, _ in found]
