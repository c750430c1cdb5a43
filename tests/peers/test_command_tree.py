"""What create may delete, and trees that other writers or the file system left in an unusual state."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray
import zarr
from conftest import PROGRAM

pytestmark = [
    pytest.mark.filterwarnings("ignore:Consolidated metadata"),
    pytest.mark.parametrize("zarr_format", [2, 3]),
]
VALUES = np.arange(1.0, 7.0)


def creation(zarr_format):
    return ["--shape", "6", "--chunks", "2", "--dtype", "float64", "--format", str(zarr_format)]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def strip_metadata(folder):
    for name in ("zarr.json", ".zarray", ".zattrs"):
        (folder / name).unlink(missing_ok=True)


def write_orphans(folder, zarr_format):
    zarr.create_array(folder, data=VALUES, chunks=(2,), zarr_format=zarr_format)
    strip_metadata(folder)


def race(count, *arguments):
    with ThreadPoolExecutor(count) as pool:
        runs = [pool.submit(subprocess.run, [PROGRAM, *arguments], capture_output=True) for _ in range(count)]
    return {run.result().returncode for run in runs}


def test_chunks_that_lost_their_metadata_outlive_racing_creates(command, tmp_path, zarr_format):
    write_orphans(tmp_path, zarr_format)
    before = files(tmp_path)
    assert "overwrite" in command("create", tmp_path, *creation(zarr_format), status=1)
    assert race(12, "create", tmp_path, *creation(zarr_format), "--if-missing") == {1}
    assert files(tmp_path) == before


def test_racing_creates_all_get_past_a_deletion_that_release_1_0_left(tmp_path, zarr_format):
    write_orphans(tmp_path, zarr_format)
    (tmp_path / ".node.__lock").touch()
    assert race(12, "create", tmp_path, *creation(zarr_format), "--if-missing") == {0}
    assert not zarr.open_array(tmp_path)[:].any()
    assert [path.name for path in tmp_path.iterdir()] == ["zarr.json" if zarr_format == 3 else ".zarray"]


def test_overwriting_spares_notes(command, tmp_path, zarr_format):
    (tmp_path / "drafts").mkdir()
    for name in ("todo.txt", "drafts/1", "1.2.3"):
        (tmp_path / name).write_text(name)
    notes = files(tmp_path)
    for _ in range(2):
        command("create", tmp_path, *creation(zarr_format), "--overwrite")
        assert not zarr.open_array(tmp_path)[:].any()
        assert notes.items() <= files(tmp_path).items()
        zarr.open_array(tmp_path)[:] = VALUES


def test_overwriting_refuses_another_programs_file(command, tmp_path, zarr_format):
    (tmp_path / "zarr.json").write_text('{"name":"x"}')
    before = files(tmp_path)
    assert "not Zarr metadata" in command("create", tmp_path, *creation(zarr_format), "--overwrite", status=1)
    assert files(tmp_path) == before


def test_an_array_that_only_the_copy_describes(command, tmp_path, zarr_format):
    source = tmp_path / "source"
    dataset = xarray.Dataset({"wind": ("time", VALUES, {"units": "m/s"}), "rain": ("time", VALUES)})
    dataset.to_zarr(source, zarr_format=zarr_format, consolidated=True)
    strip_metadata(source / "wind")
    command("create", source / "new", *creation(zarr_format), "--dims", "time")
    assert xarray.open_zarr(source, chunks=None).wind.identical(dataset.wind)
    assert np.array_equal(np.array(command("cat", source / "wind").split(), float), VALUES)
    assert b"wind" in command("info", source)
    for number, options in enumerate([[], ["--chunks", "4"]]):
        command("copy", source, tmp_path / f"copy{number}", *options)
        assert xarray.open_zarr(tmp_path / f"copy{number}", chunks=None).wind.identical(dataset.wind)
    shutil.rmtree(source / "rain")
    command("consolidate", source)
    assert set(xarray.open_zarr(source, chunks=None)) == {"wind", "new"}
    command("check", source)
    next(iter(files(source / "wind"))).write_bytes(b"damage")
    assert "wind" in command("check", source, status=1, prints=True)


def test_nodes_with_the_names_of_scratch_files_are_listed(command, tmp_path, zarr_format):
    group = zarr.open_group(tmp_path, zarr_format=zarr_format)
    for name in ("x.partial", "._x"):
        group.create_array(name, data=VALUES)
    command("consolidate", tmp_path)
    assert set(zarr.open_group(tmp_path, use_consolidated=True)) == {"x.partial", "._x"}
