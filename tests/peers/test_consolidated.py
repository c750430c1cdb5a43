"""Consolidated metadata stays what zarr-python would write afresh, and xarray sees every change through it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray
import zarr

pytestmark = [
    pytest.mark.filterwarnings("ignore:Consolidated metadata"),
    pytest.mark.parametrize("zarr_format", [2, 3]),
]


def tree(path, consolidated):
    group = zarr.open_group(path, mode="r", use_consolidated=consolidated)
    members = group.members(max_depth=None, use_consolidated_for_children=consolidated)
    return {name: (getattr(node, "shape", None), dict(node.attrs)) for name, node in [("", group), *members]}


def test_xarray_sees_rows_appended_to_its_dataset(command, tmp_path, zarr_format):
    xarray.Dataset({"wind": ("time", np.arange(3.0))}).to_zarr(tmp_path, zarr_format=zarr_format, consolidated=True)
    command("append", tmp_path / "wind", stdin=np.array([3.0, 4.0], "<f8").tobytes())
    assert xarray.open_zarr(tmp_path, consolidated=True, chunks=None).wind.values.tolist() == [0, 1, 2, 3, 4]


def test_every_change_reaches_every_copy_above_it(command, tmp_path, zarr_format):
    zarr.open_group(tmp_path, zarr_format=zarr_format).create_array("a/x", shape=(1,), dtype="u1")
    command("consolidate", tmp_path / "a")
    command("consolidate", tmp_path)
    for change in [
        ("create", "b/c/é y", "--shape", "2", "--dtype", "int8", "--dims", "n"),
        ("create", "a/z", "--shape", "2", "--dtype", "int8"),
        ("resize", "a/x", "--shape", "7"),
        ("attrs", "a/x", "--set", "k", '"v"'),
        ("attrs", "a", "--set", "k", "1"),
        ("attrs", ".", "--set", "k", "[2]"),
        ("create", "b", "--shape", "3", "--dtype", "int8", "--overwrite"),
    ]:
        command(*change, cwd=tmp_path)
        for group in (tmp_path, tmp_path / "a"):
            assert tree(group, True) == tree(group, False), change
    assert set(tree(tmp_path, True)) == {"", "a", "a/x", "a/z", "b"}


def test_racing_appends_all_reach_the_copy(command, tmp_path, zarr_format):
    group = zarr.open_group(tmp_path, zarr_format=zarr_format)
    for name in "abcd":
        group.create_array(name, shape=(0,), chunks=(8,), dtype="u1")
    zarr.consolidate_metadata(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: command("append", tmp_path / name, "--no-sync", stdin=b"x"), "abcd" * 15))
    assert {name: shape for name, (shape, _) in tree(tmp_path, True).items() if name} == dict.fromkeys("abcd", (15,))


def test_a_node_that_the_copy_lacks_comes_with_its_groups(command, tmp_path, zarr_format):
    group = zarr.open_group(tmp_path, zarr_format=zarr_format)
    command("consolidate", tmp_path)
    group.create_array("new/x", shape=(0,), chunks=(4,), dtype="u1")
    (tmp_path / "torn").mkdir()
    (tmp_path / "torn" / ("zarr.json" if zarr_format == 3 else ".zarray")).write_text("{")
    command("append", tmp_path / "new/x", stdin=b"ab")
    assert tree(tmp_path, True) == {"": (None, {}), "new": (None, {}), "new/x": ((2,), {})}
    assert b"torn  (torn/" in command("info", tmp_path)
