"""A copy of a dataset has its last whole commit, whatever its writer is doing."""

import itertools
import os
import subprocess
import time

import pytest
import xarray
from conftest import PROGRAM

WRITER = PROGRAM.with_name("commit_rows")


def rows_of(path, consolidated=True):
    """Checks that they are whole commits."""
    with xarray.open_zarr(path, group="log", chunks=None, consolidated=consolidated) as dataset:
        count = dataset.attrs["rows"]
        assert all(dataset[name].values.tolist() == list(range(count)) for name in ("time", "a", "b"))
    return count


def rows_of_copy(command, source, target, options):
    command("copy", source, target, "--no-sync", *options)
    assert not list(target.rglob(".zcommit")) and rows_of(target) == rows_of(target, consolidated=False)
    return rows_of(target)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_crashed_dataset(command, killer, tmp_path, zarr_format):
    seen = set()
    for step in itertools.count(1):
        source = tmp_path / f"from{step}"
        subprocess.run([WRITER, source, str(zarr_format), "2"], check=True)
        environment = os.environ | {"LD_PRELOAD": str(killer), "KILL_AT": str(step)}
        if subprocess.run([WRITER, source, str(zarr_format), "1"], env=environment).returncode == 0:
            break
        with xarray.open_zarr(source / "log", chunks=None, consolidated=True) as dataset:
            committed = dataset.sizes["time"]
        seen.add(committed)
        for name, options in ("moved", []), ("recoded", ["--format", 5 - zarr_format]):
            assert rows_of_copy(command, source, tmp_path / f"{name}{step}", options) == committed
            subprocess.run([WRITER, tmp_path / f"{name}{step}", "0", "1"], check=True)
        assert rows_of(tmp_path / f"moved{step}") == committed + 3
    assert seen == {6, 9}


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_live_dataset(command, tmp_path, zarr_format):
    source, targets = tmp_path / "from", [tmp_path / f"to{index}" for index in range(4)]
    subprocess.run([WRITER, source, str(zarr_format), "1"], check=True)
    with subprocess.Popen([WRITER, source, str(zarr_format), "1000000"]) as writer:
        try:
            while not (source / "log/a" / ("c/9" if zarr_format == 3 else "9")).exists():
                assert writer.poll() is None
                time.sleep(0.001)
            for index, target in enumerate(targets):
                command("copy", source, target, "--no-sync", *["--chunks", 500] * (index > 0))
            assert writer.poll() is None
        finally:
            writer.kill()
    counts = [rows_of(target) for target in targets]
    assert counts == sorted(counts) == [rows_of(target, consolidated=False) for target in targets]
