"""What zarr copy may and may not do to its target."""

import contextlib
import fcntl
import itertools
import json
import os
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
import zarr
from conftest import PROGRAM
from test_command import snapshot

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
VALUES = np.arange(1, 41, dtype="i4")
LAYOUTS = [[], ["--codec", "gzip"]]
MARKER_OF_1_0 = "0123456789abcdef 0 0\n"


def make_source(path, zarr_format=3):
    group = zarr.create_group(path, zarr_format=zarr_format)
    for name in "ab":
        group.create_array(name, data=VALUES, chunks=(10,))
    return path


def arrays_of(store):
    return {name: array[:].tolist() for name, array in zarr.open_group(store, mode="r").arrays()}


def write(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@contextlib.contextmanager
def locked(*keys):
    """Holds the locks of these keys, so that no copy can write them."""
    with contextlib.ExitStack() as stack:
        for key in keys:
            fcntl.lockf(stack.enter_context(write(key.with_name(f"{key.name}.__lock"), "").open("wb")), fcntl.LOCK_EX)
        yield


@pytest.fixture
def interrupt(command):
    def run(source, target, key, *options):
        with locked(target / key):
            assert key in command("copy", source, target, "--lock-timeout", 1, *options, status=1)
        (target / f"{key}.__lock").unlink()

    return run


def zip_up(archive, folder, prefix="", **others):
    with zipfile.ZipFile(archive, "w") as out:
        for file in folder.rglob("*") if folder else []:
            out.write(file, f"{prefix}{file.relative_to(folder)}")
        for name, text in others.items():
            out.writestr(name, text)


@pytest.mark.parametrize(
    "arguments",
    [
        "g/a g//a/",
        "g/a link/a",
        "link/a g/./a",
        "g/alias g/a",
        "g/a g/alias",
        "g/outside g",
        "chain g",
        "z.zip/a z.zip/folder/a",
        "z.zip/folder/a z.zip/a",
        "z.zip/a hard.zip/a",
    ],
)
def test_a_place_is_the_same_under_any_spelling(command, tmp_path, arguments):
    zip_up(tmp_path / "z.zip", make_source(tmp_path / "g"), "folder/")
    os.link(tmp_path / "z.zip", tmp_path / "hard.zip")
    (tmp_path / "link").symlink_to("g")
    (tmp_path / "g/alias").symlink_to("a")
    (tmp_path / "g/outside").symlink_to(make_source(tmp_path / "elsewhere"))
    zarr.create_group(tmp_path / "chain")
    (tmp_path / "chain/x").symlink_to("../g/outside")
    before = snapshot(tmp_path)
    assert "within each other" in command("copy", *arguments.split(), "--overwrite", status=1, cwd=tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text"), [("zarr.json", '{"name":"x"}'), (".zgroup", "[]"), (".zarray", "notes"), ("zarr.json", "")]
)
def test_overwrite_needs_a_real_node(command, tmp_path, name, text):
    make_source(tmp_path / "from")
    write(tmp_path / "to" / name, text)
    write(tmp_path / "to/notes")
    zip_up(tmp_path / "to.zip", tmp_path / "to")
    before = snapshot(tmp_path)
    for target in ("to", "to.zip"):
        assert "no array or group" in command("copy", "from", target, "--overwrite", status=1, cwd=tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["cat.jpg", "holiday/cat.jpg"])
def test_overwrite_refuses_a_zip_of_photos(command, tmp_path, name):
    zip_up(tmp_path / "photos.zip", None, **{name: "a cat"})
    write(tmp_path / "text.zip")
    make_source(tmp_path / "from")
    before = snapshot(tmp_path)
    assert "cat.jpg" in command("copy", "from", "photos.zip", "--overwrite", status=1, cwd=tmp_path)
    assert "not a zip" in command("copy", "from", "text.zip", "--overwrite", status=1, cwd=tmp_path)
    assert snapshot(tmp_path) == before
    command("create", tmp_path / "photos.zip", "--shape", 1, "--dtype", "int8", "--overwrite")
    assert zipfile.ZipFile(tmp_path / "photos.zip").read(name) == b"a cat"


@pytest.mark.parametrize(("prefix", "other"), [("", "cat.jpg"), ("old/", "cat.jpg"), ("old/", "old/cat.jpg")])
def test_overwrite_spares_the_other_entries_of_a_zip(command, tmp_path, prefix, other):
    zip_up(tmp_path / "to.zip", make_source(tmp_path / "from"), prefix, **{other: "a cat"})
    command("copy", tmp_path / "from/a", tmp_path / "to.zip", "--overwrite")
    with zipfile.ZipFile(tmp_path / "to.zip") as archive:
        assert archive.read(other) == b"a cat" and f"{prefix}a/zarr.json" not in archive.namelist()
    assert command("cat", tmp_path / "to.zip", "--raw") == VALUES.tobytes()


@pytest.mark.parametrize("prefix", ["", "old/"])
def test_overwrite_replaces_a_zip_that_is_all_zarr(command, tmp_path, prefix):
    zip_up(tmp_path / "to.zip", make_source(tmp_path / "from"), prefix)
    command("copy", tmp_path / "from/a", tmp_path / "to.zip", "--overwrite")
    assert np.array_equal(zarr.open_array(zarr.storage.ZipStore(tmp_path / "to.zip"), mode="r")[:], VALUES)


def test_overwrite_spares_what_is_not_zarr(command, tmp_path):
    source, target = make_source(tmp_path / "from"), make_source(tmp_path / "to", 2)
    spared = [write(target / name) for name in ("notes", "a/notes", "docs/2023")]
    write(source / "README", "new")
    write(target / "README", "old")
    command("copy", source, target, "--overwrite")
    assert all(file.read_text() == "mine" for file in spared) and (target / "README").read_text() == "new"
    assert not list(target.rglob(".z*")) and np.array_equal(zarr.open_array(target / "b")[:], VALUES)


def test_overwrite_replaces_arrays_in_plain_folders_but_not_through_a_link(command, tmp_path):
    source, target = make_source(tmp_path / "from"), make_source(tmp_path / "to")
    for tree in (source, target, make_source(tmp_path / "elsewhere")):
        zarr.create_array(tree / "plain/s0", data=VALUES)
    zarr.create_array(target / "plain/old", data=VALUES)
    (target / "link").symlink_to(tmp_path / "elsewhere")
    before = snapshot(tmp_path / "elsewhere")
    command("copy", source, target, "--overwrite")
    assert os.listdir(target / "plain") == ["s0"] and snapshot(tmp_path / "elsewhere") == before


def test_overwrite_replaces_an_array_whose_metadata_is_torn(command, tmp_path):
    source, target = make_source(tmp_path / "from"), make_source(tmp_path / "to")
    write(target / "a/zarr.json", '{"zarr_format": 3, "sha')
    command("copy", source / "b", target / "a", "--overwrite")
    assert arrays_of(target) == arrays_of(source)


def test_overwrite_below_a_damaged_group_is_refused_before_it_deletes(command, tmp_path):
    make_source(tmp_path / "from")
    make_source(tmp_path / "to/inner")
    write(tmp_path / "to/zarr.json", '{"name":"x"}')
    before = snapshot(tmp_path)
    assert "zarr_format" in command("copy", "from/a", "to/inner/b", "--overwrite", status=1, cwd=tmp_path)
    assert snapshot(tmp_path) == before


def test_overwrite_refuses_a_file_in_its_way_before_it_deletes(command, tmp_path):
    zarr.create_group(tmp_path / "to").create_array("old", data=VALUES)
    write(tmp_path / "to/a")
    make_source(tmp_path / "from")
    before = snapshot(tmp_path)
    assert "a: this is in the way" in command("copy", "from", "to", "--overwrite", status=1, cwd=tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("options", LAYOUTS)
@pytest.mark.parametrize("again", ["the same", "another layout", "overwrite", "of 1.0"])
def test_a_file_added_to_an_unfinished_copy_survives(command, interrupt, tmp_path, options, again):
    source, target = make_source(tmp_path / "from"), tmp_path / "to"
    interrupt(source, target, "b/c/3", *options)
    added = [write(target / name) for name in ("notes", "b/notes", "2023", "docs/c/0", "notes.__lock")]
    (target / "empty").mkdir()
    if again == "of 1.0":
        (target / "zarr-copy.plan.partial").unlink(missing_ok=True)
        write(target / "zarr-copy.partial", MARKER_OF_1_0)
    more = {"another layout": ["--chunks", 7], "overwrite": ["--overwrite", "--chunks", 7]}.get(again, [])
    command("copy", source, target, *options, *more)
    assert all(file.read_text() == "mine" for file in added) and not list(target.glob("*.partial"))
    assert (target / "empty").is_dir()
    assert all(np.array_equal(zarr.open_array(target / name)[:], VALUES) for name in "ab")


@pytest.mark.parametrize("marker", [None, MARKER_OF_1_0])
@pytest.mark.parametrize("options", [*LAYOUTS, ["--chunks", 7]])
@pytest.mark.parametrize(("copied", "added"), [("", "b"), ("", "new/deep"), ("b", "")])
def test_an_array_added_to_an_unfinished_copy_is_refused(command, interrupt, tmp_path, copied, added, options, marker):
    source, target = make_source(tmp_path / "from"), tmp_path / "to"
    interrupt(source / copied, target, "c/3" if copied else "b/c/3")
    shutil.copytree(source / "b", target / added, dirs_exist_ok=True)
    zarr.open_array(target / added)[:] = -1
    if marker:
        write(target / "zarr-copy.partial", marker)
    before = snapshot(tmp_path)
    command("copy", source / copied, target, *options, status=1)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["b/c/99", "b/c/1", "README"])
def test_a_file_under_a_name_of_the_copy_is_refused(command, interrupt, tmp_path, name):
    source, target = make_source(tmp_path / "from"), tmp_path / "to"
    write(source / "README", "theirs")
    (source / "b/c/1").unlink()
    interrupt(source, target, "b/c/3")
    added = write(target / name)
    assert name in command("copy", source, target, status=1) and added.read_text() == "mine"


@pytest.mark.parametrize("options", LAYOUTS)
def test_a_copy_that_was_interrupted_among_its_metadata(command, interrupt, tmp_path, options):
    source, target = make_source(tmp_path / "from"), tmp_path / "to"
    write(source / "README")
    interrupt(source, target, "zarr.json", *options)
    zarr.open_array(target / "a")[0] = -1
    assert "changed since" in command("copy", source, target, *options, status=1)
    assert zarr.open_array(target / "a")[0] == -1
    interrupt(source, target, "zarr.json", "--overwrite", *options)
    kept = (target / "a/c/0").stat().st_ino
    command("copy", source, target, *options)
    assert (target / "a/c/0").stat().st_ino == kept and np.array_equal(zarr.open_array(target / "a")[:], VALUES)


def test_chunks_that_an_unfinished_copy_has_lost_are_copied_again(command, interrupt, tmp_path):
    source, target = tmp_path / "from", tmp_path / "to"
    zarr.create_array(source, shape=(10**9,), dtype="u1", chunks=(1000,))[:: 10**8] = 7
    interrupt(source, target, "c/900000", "--codec", "gzip")
    (target / "c/0").unlink()
    command("copy", source, target, "--codec", "gzip")
    assert zarr.open_array(target)[:: 10**8].tolist() == [7] * 10


@pytest.mark.parametrize("options", LAYOUTS)
def test_what_1_0_left_is_finished(command, tmp_path, options):
    source, target = make_source(tmp_path / "from"), tmp_path / "to"
    command("copy", source, target, *options)
    for name in ("zarr.json", "b/zarr.json", "b/c/3"):
        (target / name).unlink()
    write(target / "a/zarr.json", json.dumps(json.loads((target / "a/zarr.json").read_text()), indent=3))
    write(target / "zarr-copy.partial", MARKER_OF_1_0)
    command("copy", source, target, *options)
    assert arrays_of(target) == arrays_of(source) and not list(target.glob("*.partial"))


@pytest.mark.parametrize("text", ["my notes", "zarr-copy 3\n", ""])
def test_a_marker_that_is_not_ours_vouches_for_nothing(command, tmp_path, text):
    make_source(tmp_path / "from")
    write(tmp_path / "to/zarr-copy.partial", text)
    write(tmp_path / "to/a/c/0")
    before = snapshot(tmp_path)
    assert "zarr-copy.partial" in command("copy", "from", "to", status=1, cwd=tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_partial_file_that_is_a_link_is_not_followed(command, tmp_path, link):
    make_source(tmp_path / "from")
    link(write(tmp_path / "thesis"), tmp_path / "out.npy.partial")
    before = snapshot(tmp_path)
    assert "out.npy.partial" in command("copy", "from/a", "out.npy", status=1, cwd=tmp_path)
    assert snapshot(tmp_path) == before


def test_a_link_in_an_unfinished_copy_is_not_followed(command, interrupt, tmp_path):
    source, target = make_source(tmp_path / "from"), tmp_path / "to"
    interrupt(source, target, "a/c/0", "--threads", 1)
    mine = write(tmp_path / "mine/c/0")
    (target / "b").symlink_to(tmp_path / "mine")
    assert "b: this is in the way" in command("copy", source, target, status=1) and mine.read_text() == "mine"
    (target / "b").unlink()
    (target / "other").symlink_to(source / "a")
    assert "did not write this array" in command("copy", source, target, status=1)


@pytest.mark.parametrize(("old", "new"), [("", "--format 2"), ("a", "")])
def test_an_overwrite_that_is_killed_at_any_step_is_finished_by_the_next(command, killer, tmp_path, old, new):
    source, target = make_source(tmp_path / "from"), tmp_path / "to"
    write(source / "README", "theirs")
    arguments = ["copy", source, target, "--overwrite", "--no-sync", "--threads", "1", *new.split()]
    command(*arguments)
    wanted = snapshot(write(target / "notes").parent)
    for step in itertools.count(1):
        shutil.rmtree(target)
        write(shutil.copytree(source / old, target) / "notes")
        environment = os.environ | {"LD_PRELOAD": str(killer), "KILL_AT": str(step)}
        if subprocess.run([PROGRAM, *arguments], env=environment).returncode == 0:
            break
        command(*arguments)
        assert snapshot(target) == wanted, step
    assert step > 20
