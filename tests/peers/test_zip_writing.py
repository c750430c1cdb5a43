"""What writing a zip archive may not destroy, and the layout that OME's RFC-9 recommends."""

import json
import subprocess
import zipfile

import numpy as np
import pytest
import zarr
from test_command import snapshot

NEW_ARRAY = ("--shape", "1", "--dtype", "int8")
VALUES = np.arange(12, dtype="i4")


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes/old").mkdir(parents=True)
    for name in ("today.txt", "old/2023.txt"):
        (tmp_path / "notes" / name).write_text(name)
    return tmp_path / "notes"


@pytest.mark.parametrize("target", ["notes", "notes/today.txt", "absent"])
@pytest.mark.parametrize("temporary", ["a.zip.__staged.partial", "a.zip.__lock"])
def test_a_link_in_the_place_of_a_temporary_is_not_followed(command, tmp_path, notes, temporary, target):
    before = snapshot(notes)
    (tmp_path / temporary).symlink_to(target)
    message = command("create", tmp_path / "a.zip/b", *NEW_ARRAY, status=1)
    assert temporary.removesuffix(".__lock") in message and snapshot(notes) == before
    assert sorted(file.name for file in tmp_path.iterdir()) == [temporary, "notes"]


def test_what_a_killed_writer_left_goes_without_following_links(command, tmp_path, notes):
    before = snapshot(notes)
    (tmp_path / "a.zip.__staged.partial/c").mkdir(parents=True)
    (tmp_path / "a.zip.__staged.partial/c/0").write_text("stale")
    (tmp_path / "a.zip.__staged.partial/b").symlink_to(notes)
    command("create", tmp_path / "a.zip/b", *NEW_ARRAY)
    assert snapshot(notes) == before and sorted(file.name for file in tmp_path.iterdir()) == ["a.zip", "notes"]
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert archive.namelist() == ["zarr.json", "b/zarr.json"]


def test_a_program_before_the_archive_is_read_past_and_never_dropped(command, tmp_path):
    path = tmp_path / "a.zip"
    path.write_text("#!/bin/sh\nunzip $0; exit\n")
    with zarr.storage.ZipStore(path, mode="a") as store:
        zarr.create_array(store, name="a", data=VALUES)
    before = snapshot(tmp_path)
    assert command("cat", path / "a", "--raw") == VALUES.tobytes()
    assert "something comes before" in command("attrs", path, "--set", "n", "1", status=1)
    assert snapshot(tmp_path) == before


@pytest.fixture
def image(tmp_path):
    root = zarr.create_group(tmp_path / "image", attributes={"ome": {"version": "0.5"}})
    for name in ("0", "labels/cells/0", "zz"):
        root.create_array(name, data=VALUES, chunks=(6,))
    return tmp_path / "image"


def check_order(path):
    metadata = [f"{node}zarr.json" for node in ("", "0/", "labels/", "zz/", "labels/cells/", "labels/cells/0/")]
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist()[:6] == metadata and len(archive.namelist()) == 12
        offsets = [entry.header_offset for entry in archive.infolist()]
        assert offsets == sorted(offsets) and offsets[0] == 0
        return archive.comment


def test_an_ozx_file_follows_rfc_9(command, tmp_path, image):
    path = tmp_path / "image.ozx"
    want = {"ome": {"version": "0.5", "zipFile": {"centralDirectory": {"jsonFirst": True}}}}
    command("copy", image, path)
    assert json.loads(check_order(path)) == want
    command("attrs", path / "zz", "--set", "n", "1")
    assert json.loads(check_order(path)) == want and b"PK\6\6" in path.read_bytes()[-200:]
    subprocess.run(["unzip", "-tq", path], check=True, capture_output=True)
    with zarr.storage.ZipStore(path, mode="r") as store:
        assert np.array_equal(zarr.open_group(store, mode="r")["labels/cells/0"][:], VALUES)


@pytest.mark.parametrize("comment", [b"", b"from the microscope"])
def test_an_update_puts_another_writers_ozx_file_in_order(command, tmp_path, image, comment):
    path = tmp_path / "image.ozx"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = comment
        for file in sorted(file for file in image.rglob("*") if file.is_file()):
            archive.write(file, file.relative_to(image))
    command("attrs", path / "zz", "--set", "n", "1")
    assert check_order(path).startswith(comment or b'{"ome":{"version":"0.5",')


@pytest.mark.parametrize(("name", "attributes"), [("image.zip", {"ome": {"version": "0.5"}}), ("image.ozx", {})])
def test_only_ome_zarr_in_an_ozx_file_gets_the_comment(command, tmp_path, image, name, attributes):
    zarr.open_group(image).attrs.put(attributes)
    command("copy", image, tmp_path / name)
    assert check_order(tmp_path / name) == b""
