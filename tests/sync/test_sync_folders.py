"""What a sync sends, spares and refuses."""

import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from servers import await_truth
from station import ZARR, Station, files, run

both_formats = pytest.mark.parametrize("version", [2, 3])
MANIFEST = Path("to/.zsync")


def sync(*options, source="from"):
    run("sync", source, "to", "--no-sync", *options)


def changed_by_sync(*options):
    before = files("to")
    sync(*options)
    after = files("to")
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


def refusal(*options, source="from"):
    before = files("to")
    message = run("sync", source, "to", *options, status=1)
    assert files("to") == before
    return message


def write(path, row, value):
    run("write", path, "--region", row, given=np.float64(value).tobytes())


@both_formats
def test_rows_attributes_and_new_nodes_arrive(version):
    station = Station(version=version)
    sync()
    assert changed_by_sync() == set()
    station.append(7)
    run("attrs", "from", "--set", "site", '"roof"')
    run("attrs", "from/v0", "--set", "units", '"K"')
    run("create", "from/height", "--shape", 3, "--dtype", "uint8", "--dims", "level", "--fill", 7)
    Path("from/notes.txt").write_text("calibrated")
    sync()
    assert station.rows_in("to") == 17
    xr.testing.assert_identical(xr.open_zarr("from").load(), xr.open_zarr("to").load())
    assert Path("to/notes.txt").read_text() == "calibrated"
    run("attrs", "from", "--delete", "site")
    sync()
    assert zarr.open("to", mode="r", use_consolidated=False).attrs.asdict() == zarr.open("from").attrs.asdict()
    assert changed_by_sync() == set()
    run("check", "to")


@pytest.mark.parametrize("loses_manifest", [False, True])
def test_only_the_chunks_that_changed_in_place_are_sent(loses_manifest):
    Station(rows=16)
    sync()
    write("from/v0", 5, -1)
    zarr.open("from/v1")[8:12] = np.nan
    assert not Path("from/v1/c/2").exists()
    if loses_manifest:
        MANIFEST.unlink()
    assert changed_by_sync() == {"v0/c/1", "v1/c/2", ".zsync"}
    xr.testing.assert_identical(xr.open_zarr("from").load(), xr.open_zarr("to").load())


@both_formats
@pytest.mark.parametrize("manifest", ["kept", "lost", "damaged"])
def test_trimmed_rows_stay(version, manifest):
    station = Station(rows=22, version=version)
    sync()
    run("trim", "from", "--keep", 3)
    assert np.isnan(xr.open_zarr("from")["v0"][0])
    write("from/v0", 1, 5)  # This makes the chunk anew, without its other rows.
    station.append(5)
    if manifest == "lost":
        MANIFEST.unlink()
    if manifest == "damaged":
        MANIFEST.write_bytes(MANIFEST.read_bytes()[:-30])
    sync()
    assert station.rows_in("to") == 27
    assert "first_kept_row" not in xr.open_zarr("to").attrs
    assert changed_by_sync() == set()
    sync("--delete")
    xr.testing.assert_identical(xr.open_zarr("from").load(), xr.open_zarr("to").load())


def test_a_variable_that_is_synced_alone_keeps_its_trimmed_rows():
    station = Station(rows=22)
    sync(source="from/v0")
    run("trim", "from", "--keep", 0)
    write("from/v0", 1, 5)
    sync(source="from/v0")
    np.testing.assert_array_equal(zarr.open("to")[:], station.value(np.arange(22), 0))


def test_rows_that_were_trimmed_unsent_are_marked_so():
    station = Station(rows=4)
    sync()
    station.append(12)
    run("trim", "from", "--keep", 4)
    sync()
    found = xr.open_zarr("to")
    assert found.attrs["first_kept_row"] == 12
    assert list(np.isnan(found["v0"].values)) == [False] * 4 + [True] * 8 + [False] * 4


@both_formats
def test_what_the_source_lost_stays_until_delete(version):
    station = Station(version=version)
    Path("from/notes.txt").write_text("ours")
    sync()
    Path("to/theirs.txt").write_text("theirs")
    shutil.rmtree("from/v1")
    Path("from/notes.txt").unlink()
    run("consolidate", "from")
    station.names.pop()
    station.append(3)
    sync()
    assert station.rows_in("to") == station.rows_in("to", consolidated=False) == 13
    np.testing.assert_array_equal(xr.open_zarr("to")["v1"], [*station.value(np.arange(10), 1), *[np.nan] * 3])
    assert Path("to/notes.txt").exists() and changed_by_sync() == set()
    sync("--delete")
    assert list(xr.open_zarr("to").data_vars) == ["v0"]
    assert {name for name in files("to") if not name.startswith(("v0", "time", ".z", "zarr.json"))} == {"theirs.txt"}
    assert changed_by_sync("--delete") == set()


@both_formats
def test_a_copy_is_adopted(version):
    station = Station(rows=3, version=version)
    run("copy", "from", "to")
    assert changed_by_sync() <= {".zsync"}
    MANIFEST.unlink()
    station.append(6)
    sync()
    assert station.rows_in("to") == 9


@pytest.mark.parametrize("has_manifest", [False, True])
@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"start": 50}, "coordinate disagrees"),
        ({"offset": 50}, "objects differ"),
        ({"chunk": 5}, "chunks, codecs"),
        ({"rows": 9}, "longer than the source"),
        ({"version": 2}, "the source has a v2"),
    ],
)
def test_another_dataset_is_refused(other, cause, has_manifest):
    Station()
    run("sync" if has_manifest else "copy", "from", "to", "--no-sync")
    Station("other", **{"rows": 12, **other})
    assert cause in refusal(source="other")


def test_a_source_that_was_made_anew_is_refused_unless_adopted():
    Station()
    sync()
    shutil.rmtree("from")
    station = Station(rows=12, start=50)
    assert "coordinate disagrees" in refusal()
    assert "coordinate disagrees" in refusal("--delete")
    sync("--adopt")
    assert station.rows_in("to") == 12


@pytest.mark.parametrize("path", ["from", "from/v0"])
@pytest.mark.parametrize("rows", [3, 10])
def test_rows_without_a_coordinate_that_were_recorded_anew_are_refused(path, rows):
    def record(first, count):
        if not Path("from").exists():
            group = zarr.create_group("from")
            group.create_array("v0", shape=(0,), chunks=(4,), dtype="f8", dimension_names=["row"])
        values = np.arange(first, first + count, dtype="f8")
        if path == "from":
            run("append", path, "--csv", "--no-sync", given="\n".join(["v0", *map(str, values)]).encode())
        else:
            run("append", path, "--no-sync", given=values.tobytes())

    record(1, rows - 1)
    sync()
    record(rows, 1)
    sync()
    np.testing.assert_array_equal(zarr.open("to/v0")[:], np.arange(1, rows + 1))
    shutil.rmtree("from")
    record(101, rows + 2)
    assert "objects differ" in refusal()
    sync("--adopt")
    np.testing.assert_array_equal(zarr.open("to/v0")[:], np.arange(101, 103 + rows))


@both_formats
def test_times_that_xarray_counts_from_another_day_are_refused(version):
    def month(number):
        days = np.arange(f"2024-0{number}-01", f"2024-0{number}-11", dtype="datetime64[D]")
        return xr.Dataset({"rain": ("time", np.arange(10.0) + number)}, {"time": days})

    month(1).to_zarr("from", zarr_format=version)
    sync()
    run("attrs", "from/time", "--set", "units", '"days since 2024-1-1"')
    sync()
    month(2).to_zarr("from", zarr_format=version, mode="w")
    np.testing.assert_array_equal(zarr.open("from/time")[:], zarr.open("to/time")[:])
    assert "objects differ" in refusal()
    MANIFEST.unlink()
    assert "other units" in refusal()


def test_an_array_that_was_rewritten_in_its_shape_is_sent():
    array = zarr.create_array("from", data=np.arange(1, 11), chunks=(4,))
    sync()
    array[:] = np.arange(21, 31)
    sync()
    np.testing.assert_array_equal(zarr.open("to")[:], np.arange(21, 31))


def test_a_missing_source_and_a_foreign_folder_are_refused():
    Station()
    Path("to").mkdir()
    Path("to/thesis.tex").write_text("mine")
    assert "thesis.tex" in refusal()
    Path("to/thesis.tex").unlink()
    sync()
    shutil.rmtree("from")
    Path("from").mkdir()
    assert "from" in refusal("--delete")


def test_a_link_into_the_target_is_refused():
    Station()
    sync()
    Path("from/uploaded").symlink_to("../to")
    assert "within each other" in refusal()


def test_shards_strings_and_a_dataset_that_xarray_grows_and_zarr_h_trims():
    def rows(first, count):
        time = np.arange(first, first + count)
        values = {"map": (("y", "time"), np.outer([1.0, 2, 3, 4], time + 1))}
        return xr.Dataset(values, {"time": time, "y": np.array(list("abcd"), object)})

    rows(0, 9).to_zarr("from", encoding={"map": {"chunks": (1, 2), "shards": (2, 4)}, "time": {"chunks": (4,)}})
    sync()
    rows(9, 6).drop_vars("y").to_zarr("from", append_dim="time")
    sync()
    run("trim", "from", "--keep", 2)
    zarr.open("from/map")[:2, 12:] = np.nan
    sync()
    expected = rows(0, 15)
    expected["map"][:2, 12:] = np.nan
    xr.testing.assert_equal(xr.open_zarr("to").load(), expected)


def test_a_later_manifest_is_refused():
    Station()
    sync()
    MANIFEST.write_bytes(MANIFEST.read_bytes().replace(b"zarr-sync 1", b"zarr-sync 2", 1))
    assert "later release" in refusal()


def test_a_shrunk_array_needs_delete():
    zarr.create_array("from", data=np.arange(1, 21), chunks=(4,))
    sync()
    run("resize", "from", "--shape", 6)
    assert "--delete" in refusal()
    sync("--delete")
    assert set(files("to")) == {"zarr.json", "c/0", "c/1", ".zsync"}
    np.testing.assert_array_equal(zarr.open("to")[:], np.arange(1, 7))


def test_damage_to_the_target_is_mended():
    station = Station(rows=16)
    sync()
    Path("to/v0/c/1").unlink()
    write("to/v1", 9, -1)
    assert changed_by_sync() == {"v0/c/1", "v1/c/2", ".zsync"}
    assert station.rows_in("to") == 16


@pytest.mark.parametrize("name", ["notes.txt", "mask"])
def test_what_someone_else_put_into_the_target_is_not_overwritten(name):
    Station()
    sync()
    for value, side in enumerate(["from", "to"], 1):
        if name == "mask":
            zarr.create_array(f"{side}/mask", data=np.full(3, value), dimension_names=["x"])
        else:
            Path(side, name).write_text(side)
    assert name in refusal()


def test_the_manifest_is_neither_copied_nor_left_behind():
    Station()
    sync()
    run("copy", "to", "again")
    assert ".zsync" not in files("again")
    run("create", "to", "--shape", 1, "--dtype", "uint8", "--overwrite")
    assert set(files("to")) == {"zarr.json"}


def test_a_target_within_a_group_shows_in_its_consolidated_metadata():
    station = Station()
    zarr.consolidate_metadata(zarr.create_group("fleet").store)
    for _ in range(2):
        station.append(3)
        run("sync", "from", "fleet/north/roof")
        assert station.rows_in("fleet", group="north/roof") == station.rows


def test_to_and_from_an_archive():
    station = Station()
    for _ in range(2):
        station.append(3)
        run("sync", "from", "station.zip")
        sync(source="station.zip")
        assert station.rows_in("to") == station.rows


def test_from_a_ring():
    run("create", "log.ring", "--ring", "64K", "--columns", "time:int64,temp:float32")
    for row in (1, 2):
        run("append", "log.ring", "--csv", given=f"time,temp\n{row},{row}.5\n".encode())
        sync(source="log.ring")
    assert list(xr.open_zarr("to")["temp"].values) == [1.5, 2.5]


def test_follow_takes_changes_until_it_is_stopped():
    station = Station()
    with subprocess.Popen([ZARR, "sync", "from", "to", "--follow", "--no-sync"]) as follower:
        try:
            await_truth(Path("to/zarr.json").exists)
            station.append(5)
            await_truth(lambda: station.rows_in("to") == 15)
            write("from/v0", 2, -1)
            await_truth(lambda: zarr.open("to/v0", mode="r")[2] == -1)
        finally:
            follower.send_signal(signal.SIGTERM)
    assert follower.returncode == 0
    assert changed_by_sync() <= {".zsync"}
