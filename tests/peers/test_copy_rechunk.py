"""Rechunking in two passes, and copies by dimension name, region and type, judged by zarr-python and xarray."""

import os
import re
import subprocess

import numpy as np
import pytest
import xarray as xr
import zarr
from conftest import PROGRAM
from rechunk import measure, stored_bytes

pytestmark = pytest.mark.filterwarnings("ignore")
SERIES = ["--chunks", "time=-1,y=8,x=16", "--threads", "2", "--no-sync"]


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps")
    array = zarr.create_array(
        path, shape=(65, 251, 333), chunks=(1, 251, 333), dtype="i4", fill_value=-7, dimension_names=["time", "y", "x"]
    )
    array[3:50] = np.random.default_rng(1).integers(0, 256, (47, 251, 333))
    array[64] = 5
    return path


def least_memory(command, maps, target, *layout):
    refusal = command("copy", maps, target, *SERIES, *layout, "--memory", "32M", status=1)
    assert not target.exists()
    return int(re.search(r"--memory (\d+)M", refusal)[1])


@pytest.mark.parametrize("layout", [[], ["--shards", "y=24,x=112"]])
def test_two_passes_in_the_least_memory(command, maps, tmp_path, layout):
    least = least_memory(command, maps, tmp_path / "series", *layout)
    command("copy", maps, tmp_path / "series", *SERIES, *layout, "--memory", f"{least - 1}M", status=1)
    read, peak = measure([PROGRAM, "copy", maps, tmp_path / "series", *SERIES, *layout, "--memory", f"{least}M"])
    copy = zarr.open_array(tmp_path / "series")
    assert copy.chunks == (65, 8, 16) and np.array_equal(copy[:], zarr.open_array(maps)[:])
    assert 1.5 < read / stored_bytes(maps) < 2.5 and peak <= least << 20


def test_a_kill_leaves_no_intermediate(command, maps, tmp_path, killer):
    temp, target = tmp_path / "temp", tmp_path / "series"
    layout = ["--region", "y=1::2,time=2:", "--dtype", "float32"]
    assert "--temp" in command("copy", maps, target, "--temp", temp, status=1) and not target.exists()
    temp.mkdir()
    (temp / "zarr-abcdef").write_text("mine")
    memory = f"{least_memory(command, maps, target, *layout)}M"
    copy = ["copy", maps, target, *SERIES, *layout, "--memory", memory, "--temp", temp]
    killed = subprocess.run([PROGRAM, *copy], env=os.environ | {"LD_PRELOAD": str(killer), "KILL_AT": "200"})
    assert killed.returncode == -9 and os.listdir(temp) == ["zarr-abcdef"]
    command(*copy)
    assert os.listdir(temp) == ["zarr-abcdef"] and sorted(os.listdir(target)) == ["c", "zarr.json"]
    assert np.array_equal(zarr.open_array(target)[:], zarr.open_array(maps)[2:, 1::2])


@pytest.mark.parametrize("formats", [(2, 2), (2, 3), (3, 2), (3, 3)])
def test_a_dataset_by_name(command, tmp_path, formats):
    source, target = tmp_path / "from", tmp_path / "to"
    rain = np.arange(120.0).reshape(12, 10)
    rain[4, 3] = np.nan
    data = xr.Dataset(
        {
            "rain": (("time", "x"), rain),
            "flipped": (("x", "time"), rain.T),
            "name": ("x", list("abcdefghij")),
            "one": 2.5,
        },
        {"time": 2**40 + np.arange(12), "x": np.arange(10) / 10},
    )
    data["seen"] = "time", np.datetime64("2001-01-01", "ns") + np.arange(12) ** 7 * np.timedelta64(7, "s")
    encoding = {"rain": {"dtype": "int16", "_FillValue": -99, "chunks": (1, 10)}}
    data.to_zarr(source, zarr_format=formats[0], encoding=encoding)
    assert '"tiem"' in command("copy", source, target, "--chunks", "tiem=3", status=1) and not target.exists()
    assert "bounds" in command("copy", source, target, "--region", "x=0:11", status=1) and not target.exists()
    assert "fill value" in command("copy", source, target, "--dtype", "uint8", status=1) and not target.exists()
    options = ["--chunks", "time=5,x=2", "--region", "time=2:-1,x=1::2", "--dtype", "float32", "--format", formats[1]]
    command("copy", source, target, *options, *(["--checksum"] if formats[1] == 3 else []))
    xr.testing.assert_identical(xr.open_zarr(target).load(), data.isel(time=slice(2, -1), x=slice(1, None, 2)))
    group = zarr.open_group(target)
    assert (group["rain"].chunks, group["flipped"].chunks, group["time"].chunks) == ((5, 2), (2, 5), (5,))
    assert (group["rain"].dtype, group["x"].dtype) == ("f4", "f8")
    assert ("crc32c" in str(group["rain"].metadata.to_dict())) == (formats[1] == 3)


def test_a_region_of_a_vast_array_and_an_overflow(command, tmp_path):
    zarr.create_array(tmp_path / "a", shape=(10**12, 3), chunks=(10, 2), dtype="i4")[10**11] = [1, 2, 300]
    command("copy", tmp_path / "a", tmp_path / "b", "--region", "99999999999:100000000002,1:")
    assert zarr.open_array(tmp_path / "b")[:].tolist() == [[0, 0], [2, 300], [0, 0]]
    command("copy", tmp_path / "b", tmp_path / "c", "--dtype", "int8", status=1)
    assert not (tmp_path / "c/zarr.json").exists()
