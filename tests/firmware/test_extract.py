"""littlefs-extract on dumps as people take them: of a whole chip, cut short, or damaged."""

import os
import random
import subprocess
from pathlib import Path

import pytest
import xarray

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
BLOCK = 4096


@pytest.fixture(scope="module")
def flash(tmp_path_factory):
    image = tmp_path_factory.mktemp("flash") / "image"
    logger = [BUILD / "firmware/littlefs/power_cuts", "plain", "3", image]
    subprocess.run(logger, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
    return image.read_bytes()


def extract(folder, dump, *offset):
    folder.mkdir(exist_ok=True)
    (folder / "dump").write_bytes(dump)
    command = [BUILD / "littlefs-extract", "dump", "out", *offset]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_dump_of_the_whole_chip_needs_the_offset_that_the_tool_suggests(flash, tmp_path):
    chip = b"the firmware, which mentions littlefs".ljust(0x20000, b"\xff") + flash + b"\xff" * 1000
    refused = extract(tmp_path, chip)
    assert refused.returncode == 1
    assert "offset 0x20000" in refused.stderr
    assert not (tmp_path / "out").exists()
    assert extract(tmp_path, chip, "0x20000").returncode == 0
    assert xarray.open_zarr(tmp_path / "out/log.zarr", consolidated=False, chunks=None)["samples"].shape == (270, 4)


def test_an_existing_folder_is_never_written_into(flash, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes").write_bytes(b"mine")
    assert "out: File exists" in extract(tmp_path, flash).stderr
    assert files_in(tmp_path / "out") == {"notes": b"mine"}


@pytest.mark.parametrize("offset", ["", "12k", "-1", "0x10000000"])
def test_a_bad_offset_is_refused(flash, tmp_path, offset):
    assert "no offset within the dump" in extract(tmp_path, flash, offset).stderr


def test_a_short_dump_gives_only_whole_files_and_says_so(flash, tmp_path):
    extract(tmp_path / "whole", flash)
    whole, failures = files_in(tmp_path / "whole/out"), 0
    for size in range(0, len(flash), 3 * BLOCK + 100):
        result = extract(tmp_path / str(size), flash[:size])
        found = files_in(tmp_path / str(size) / "out")
        assert found.items() <= whole.items()
        assert (result.returncode, bool(result.stderr)) == ((0, False) if found == whole else (1, True))
        failures += result.returncode
    assert failures > 1


def test_damage_never_crashes_it(flash, tmp_path):
    choose = random.Random(1)
    used = [at for at in range(0, len(flash), 16) if flash[at] != 0xFF]
    for number in range(100):
        dump = bytearray(flash)
        for at in choose.sample(used, 3):
            dump[at : at + 16] = choose.randbytes(16)
        assert extract(tmp_path / str(number), dump).returncode in (0, 1)
