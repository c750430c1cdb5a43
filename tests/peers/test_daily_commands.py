"""zarr diff, stats, group and rm, and the stored size, judged by NumPy, zarr-python and xarray."""

import json
import subprocess

import numpy as np
import pytest
import xarray as xr
import zarr
from conftest import PROGRAM
from test_command import snapshot

pytestmark = pytest.mark.filterwarnings("ignore")


def run(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, timeout=120)


def difference(one, other):
    result = run("diff", one, other)
    assert (result.returncode, result.stderr) == (int(result.stdout != ""), "")
    return result.stdout.strip()


def weather(path, zarr_format):
    rain = np.arange(24.0).reshape(6, 4) / 2
    rain[1, 2] = np.nan
    data = xr.Dataset({"rain": (("time", "x"), rain, {"units": "mm"}), "t": (("time", "x"), rain - 3)})
    packed = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -99}
    data.to_zarr(path, zarr_format=zarr_format, encoding={"rain": packed, "t": {"_FillValue": -1e9}})
    return data


def test_diff_sees_through_formats(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    weather(a, 2)
    weather(b, 3)
    assert difference(a, b) == ""
    zarr.open_array(b / "rain").attrs["_FillValue"] = -98
    assert difference(a, b) == "rain: the value for missing is -99 in A and -98 in B"
    zarr.open_group(b, use_consolidated=False).create_group("extra")
    assert (difference(a, b), difference(b, a)) == ("extra: it is only in B", "extra: it is only in A")


def test_diff_names_the_first_value(tmp_path):
    values = np.zeros((1200, 2000))
    values[5, 5] = np.nan
    zarr.create_array(tmp_path / "a", data=values, chunks=(1200, 100), fill_value=7)
    other = zarr.create_array(tmp_path / "b", data=-values, chunks=(100, 100), shards=(600, 1000))
    assert difference(tmp_path / "a", tmp_path / "b") == ""
    other[900, 1], other[3, 1999] = 1, 2.5
    assert difference(tmp_path / "a", tmp_path / "b") == "the value at [3, 1999] is 0 in A and 2.5 in B"


@pytest.mark.parametrize(
    "one, other, found",
    [
        ({"attributes": {"a": 1, "b": {"x": [1.0], "y": 2}}}, {"attributes": {"b": {"y": 2, "x": [1]}, "a": 1}}, ""),
        ({"attributes": {"a": 2**62}}, {"attributes": {"a": 2**62 + 1}}, 'attribute "a"'),
        ({"attributes": {"a": [1]}}, {"attributes": {"a": [1, 2]}}, 'attribute "a"'),
        ({}, {"attributes": {"a": None}}, "absent in A and null in B"),
        ({}, {"dtype": "i8"}, "int64"),
        ({}, {"dimension_names": ["x"]}, '["x"] in B'),
        ({"fill_value": 1}, {}, "[0] is 1 in A and 0 in B"),
        ({"dtype": str, "fill_value": "a"}, {"dtype": str}, '"a" in A and "" in B'),
        ({"shape": (), "chunks": ()}, {"shape": (), "chunks": (), "fill_value": 4}, "0 in A and 4 in B"),
    ],
)
def test_diff_of_vast_empty_arrays(tmp_path, one, other, found):
    for name, changes in (("a", one), ("b", other)):
        zarr.create_array(tmp_path / name, **({"shape": (10**15,), "chunks": (10,), "dtype": "i4"} | changes))
    said = difference(tmp_path / "a", tmp_path / "b")
    assert found in said if found else said == ""


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_stats_agree_with_xarray(command, tmp_path, zarr_format):
    data = weather(tmp_path, zarr_format)
    stats = json.loads(command("stats", tmp_path, "--json", "--decode"))
    for name, variable in data.items():
        array, got = zarr.open_array(tmp_path / name), stats[name]
        assert (got["count"], got["missing"]) == (variable.size, variable.isnull().sum())
        assert [got["min"], got["max"], got["mean"]] == pytest.approx([variable.min(), variable.max(), variable.mean()])
        info = json.loads(command("info", tmp_path / name, "--json"))
        assert got["stored_bytes"] == info["stored_bytes"] == array.nbytes_stored()
        assert info["ratio"] == pytest.approx(array.nbytes / array.nbytes_stored(), rel=1e-5)
        assert f"stored      {array.nbytes_stored()} bytes" in command("info", tmp_path / name).decode()
    assert b"max      23\n" in command("stats", tmp_path / "rain")


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype, value", [("u8", 2**64 - 1), ("i8", 1 - 2**63), ("f4", 0.1), ("f2", -2), ("?", 1)])
def test_stats_count_absent_chunks(command, tmp_path, dtype, value, zarr_format):
    array = zarr.create_array(tmp_path, shape=(10**12,), chunks=(10,), dtype=dtype, zarr_format=zarr_format)
    array[10**11] = value
    pair = np.array([0, value], dtype).tolist()
    got = json.loads(command("stats", tmp_path, "--json"))
    assert (got["count"], got["missing"], got["min"], got["max"]) == (10**12, 0, min(pair), max(pair))
    assert got["mean"] == pytest.approx(pair[1] / 10**12, abs=0)


def test_stats_of_other_types(command, tmp_path):
    group = zarr.create_group(tmp_path)
    group.create_array("when", data=np.array(["2020-01-01", "NaT", "2020-01-03"], "M8[s]"))
    group.create_array("text", shape=(2,), dtype=str)
    group.create_array("empty", shape=(0,), dtype="f4")
    group.create_array("far", data=np.array([1, np.inf, np.nan]))
    got = json.loads(command("stats", tmp_path, "--json"))
    assert (got["when"]["missing"], got["when"]["mean"]) == (1, "2020-01-02T00:00:00")
    assert (got["far"]["missing"], got["far"]["max"]) == (1, "Infinity")
    assert (got["text"]["count"], got["text"]["min"], got["empty"]["mean"]) == (2, None, None)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_group_and_rm(command, tmp_path, zarr_format):
    root = tmp_path / "root"
    weather(root, zarr_format)
    command("group", root / "a/b")
    assert zarr.open_group(root)["a/b"].metadata.zarr_format == zarr_format
    assert "exists" in command("group", root / "a", status=1)
    command("rm", root / "a")
    command("rm", root / "t")
    assert list(xr.open_zarr(root)) == ["rain"] and not (root / "t").exists()
    (root / "rain/notes.txt").write_text("mine")
    result = run("rm", root)
    assert result.returncode == 0 and "rain/notes.txt" in result.stderr
    assert [path for path in root.rglob("*") if path.is_file()] == [root / "rain/notes.txt"]
    command("group", tmp_path / "bare")
    command("rm", tmp_path / "bare")
    assert not (tmp_path / "bare").exists()


def test_rm_takes_nothing_on_a_guess(command, tmp_path):
    weather(tmp_path / "real", 3)
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "project").mkdir()
    (tmp_path / "project/zarr.json").write_text('{"name": "x"}')
    command("group", tmp_path / "outer")
    (tmp_path / "outer/inner").symlink_to("../real")
    before = snapshot(tmp_path)
    for path in ("link", "link/", "outer/inner", "project", "", "real/rain/c", "absent"):
        command("rm", f"{tmp_path}/{path}", status=1)
    assert snapshot(tmp_path) == before
    before = snapshot(tmp_path / "real")
    command("rm", tmp_path / "outer")
    assert snapshot(tmp_path / "real") == before and not (tmp_path / "outer").exists()
