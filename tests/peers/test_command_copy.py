"""zarr copy and zarr check, with zarr-python and xarray on the other side."""

import fcntl
import json
import resource
import subprocess
import time

import numcodecs
import numpy as np
import pytest
import tensorstore
import xarray
import zarr
from conftest import PROGRAM, shown_on_a_terminal
from test_command import snapshot

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
VALUES = np.arange(50 * 40, dtype="<f4").reshape(50, 40)
FULL_DISK = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))}
ATTRIBUTES = {"é": [1, {"big": 2**64 - 1}], "text": 'a "}" b', "limit": float("inf")}


def make_tree(path, zarr_format):
    group = zarr.create_group(path, zarr_format=zarr_format, attributes=ATTRIBUTES)
    layout = {"shards": (20, 40), "compressors": zarr.codecs.ZstdCodec(level=7)}
    if zarr_format == 2:
        layout = {"compressors": numcodecs.Zstd(7), "filters": numcodecs.Delta("<f4"), "order": "F"}
    array = group.create_array(
        "sub/a", shape=(90, 40), dtype="f4", chunks=(10, 20), fill_value=-1, attributes=ATTRIBUTES, **layout
    )
    array[:50] = VALUES
    group.create_array("words", data=np.array(["", "é", "three"], "T"), chunks=(2,))
    group.create_array("one", shape=(), dtype="i8")[()] = 5
    group.create_array("none", shape=(0, 2), dtype="u1")
    group.create_group("sub/empty")
    zarr.consolidate_metadata(path)


def contents(path):
    def describe(node):
        attributes = {name: value for name, value in node.attrs.items() if name != "_ARRAY_DIMENSIONS"}
        return attributes, isinstance(node, zarr.Array) and node[...].tolist()

    group = zarr.open_group(path, mode="r", use_consolidated=True)
    return describe(group), {name: describe(node) for name, node in group.members(max_depth=None)}


def chunks_of(path):
    files = (file for file in path.rglob("*") if file.is_file() and file.name[0].isdigit())
    return {str(file.relative_to(path)): file.read_bytes() for file in files}


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    paths = {zarr_format: tmp_path_factory.mktemp("tree") for zarr_format in (2, 3)}
    for zarr_format, path in paths.items():
        make_tree(path, zarr_format)
    return paths


@pytest.mark.parametrize(("before", "after"), [(2, 2), (2, 3), (3, 2), (3, 3)])
def test_a_tree_keeps_its_values_and_attributes(command, trees, tmp_path, before, after):
    command("copy", trees[before], tmp_path / "to", "--format", after)
    assert contents(tmp_path / "to") == contents(trees[before])
    array = zarr.open_array(tmp_path / "to/sub/a", zarr_format=after)
    assert (array.chunks, array.fill_value, array.compressors[0].level) == ((10, 20), -1, 7)
    assert not list(tmp_path.rglob("*.partial")) and not list(tmp_path.rglob("*.__lock"))
    assert before != after or chunks_of(tmp_path / "to") == chunks_of(trees[before])


def test_the_same_layout_is_not_decoded(command, tmp_path):
    zarr.create_array(tmp_path / "from", data=VALUES, chunks=(25, 40))
    (tmp_path / "from/c/1/0").write_bytes(b"no decoder takes this")
    command("copy", tmp_path / "from", tmp_path / "to", "--chunks", "25,40", "--codec", "zstd", "--format", 3)
    assert chunks_of(tmp_path / "to") == chunks_of(tmp_path / "from")
    assert "c/1/0: " in command("copy", tmp_path / "from", tmp_path / "other", "--codec", "gzip", status=1)
    assert "no array" in command("info", tmp_path / "other", status=1)


@pytest.mark.parametrize(
    ("options", "chunks", "shards", "codec"),
    [
        ("--chunks 5,8", (5, 8), (20, 40), "ZstdCodec"),
        ("--chunks 7,9", (7, 9), None, "ZstdCodec"),
        ("--shards none --codec blosc-zstd", (10, 20), None, "BloscCodec"),
        ("--chunks 3,3 --shards 33,6 --codec gzip --threads 1", (3, 3), (33, 6), "GzipCodec"),
    ],
)
def test_a_new_layout(command, trees, tmp_path, options, chunks, shards, codec):
    command("copy", trees[3] / "sub/a", tmp_path, "--no-sync", *options.split())
    array = zarr.open_array(tmp_path)
    assert (array.chunks, array.shards, type(array.compressors[0]).__name__) == (chunks, shards, codec)
    assert np.array_equal(array[:], zarr.open_array(trees[3] / "sub/a")[:]) and dict(array.attrs) == ATTRIBUTES


@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 2)])
def test_xarray_sees_the_same_in_the_other_format(command, tmp_path, before, after):
    gaps = [0, np.nan, 2, np.nan, np.nan]
    variables = {
        "float": ("x", gaps),
        "packed": ("x", gaps),
        "nan": ("x", gaps),
        "zeros": ("x", [0, 0, 0, 1, 0]),
        "one": ((), 0),
    }
    encoding = {
        "float": {"_FillValue": -9999.5, "chunks": 1},
        "packed": {"dtype": "i2", "_FillValue": -1, "scale_factor": 0.5},
    }
    dataset = xarray.Dataset(variables, {"x": np.arange(5).astype("M8[s]")}, {"title": "é"})
    dataset.to_zarr(tmp_path / "from", zarr_format=before, encoding=encoding)
    command("copy", tmp_path / "from", tmp_path / "to", "--format", after, "--no-sync")
    xarray.testing.assert_identical(xarray.open_zarr(tmp_path / "to", consolidated=True, chunks=None), dataset)


@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
@pytest.mark.parametrize("values", [np.array(["NaT", "NaT", 0, 0], "M8[s]"), np.array([0, 0, 1, 0], "i2")])
def test_absent_chunks_keep_their_value_without_a_fill_value(command, tmp_path, values):
    zarr.create_array(tmp_path / "from", data=values, chunks=(2,), zarr_format=2, fill_value=None)
    (tmp_path / "from/0").unlink(missing_ok=True)
    command("copy", tmp_path / "from", tmp_path / "to", "--format", 3, "--no-sync")
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "to")[:], zarr.open_array(tmp_path / "from")[:])


@pytest.mark.parametrize("options", [[], ["--codec", "gzip"]])
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_arrays_below_plain_folders_are_copied_and_checked(command, tmp_path, zarr_format, options):
    source, target = tmp_path / "from", tmp_path / "to"
    zarr.consolidate_metadata(zarr.create_group(source, zarr_format=zarr_format).store)
    spec = {"driver": "zarr3" if zarr_format == 3 else "zarr", "kvstore": f"file://{source}/raw/left/s0/"}
    tensorstore.open(spec, create=True, dtype="float32", shape=VALUES.shape).result()[:] = VALUES
    command("copy", source, target, "--no-sync", *options)
    assert np.array_equal(zarr.open_array(target / "raw/left/s0")[:], VALUES)
    key = "raw/left/s0/" + ("c/0/0" if zarr_format == 3 else "0.0")
    (source / key).write_bytes(b"cut")
    assert key in command("check", source, status=1, prints=True)


@pytest.mark.parametrize("key", [".zmetadata", ".zattrs", "a/.zattrs"])
def test_check_finds_damaged_v2_metadata(command, tmp_path, key):
    zarr.create_group(tmp_path, zarr_format=2).create_array("a", data=VALUES)
    zarr.consolidate_metadata(tmp_path)
    command("check", tmp_path)
    (tmp_path / key).write_text("{")
    assert f"{key}: " in command("check", tmp_path, status=1, prints=True)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_copy_joins_the_group_around_it(command, trees, tmp_path, zarr_format):
    zarr.consolidate_metadata(zarr.create_group(tmp_path, zarr_format=zarr_format).store)
    command("copy", trees[3] / "sub", tmp_path / "new/deep", "--no-sync")
    assert np.array_equal(zarr.open_group(tmp_path, use_consolidated=True)["new/deep/a"][:50], VALUES)
    command("copy", trees[2] / "one", tmp_path / "new", "--overwrite", "--no-sync")
    assert zarr.open_group(tmp_path, use_consolidated=True)["new"][()] == 5 and not (tmp_path / "new/deep").exists()


def test_the_work_is_what_is_stored(command, tmp_path):
    zarr.create_array(tmp_path / "from", shape=(10**9, 10**9), dtype="u1", chunks=(10, 10))[-1, -3:] = 7
    command("copy", tmp_path / "from", tmp_path / "to", "--chunks", "64,64")
    assert zarr.open_array(tmp_path / "to")[-1, -4:].tolist() == [0, 7, 7, 7]
    assert command("check", tmp_path / "to").startswith(b"no damage in 1 stored chunk or shard\n")


@pytest.mark.parametrize(
    ("status", "arguments", "words"),
    [
        (1, "tree/words tree/one", "already exists"),
        (1, "tree tree/sub/in", "within each other"),
        (1, "tree/sub tree --overwrite", "within each other"),
        (1, "tree absent/../tree --overwrite", "no directory"),
        (1, "tree/words tree/one/in", "within an array"),
        (1, "tree mine --overwrite", "not empty"),
        (1, "tree/words tree/__new", "cannot be named"),
        (1, "absent new", "no array or group"),
        (1, "tree new --chunks 2", "none: --chunks has 1 axes"),
        (1, "tree/words tree/one --chunks 2 --shards 3 --overwrite", "divide"),
        (1, "tree/words new.zip --shards 2 --format 2", "shard"),
        (1, "tree/words mine/new/deep/a.zip --shards 2 --format 2", "shard"),
        (2, "tree/one -", "cat --npy"),
        (2, "a.npy b.npy", "both .npy"),
        (1, "tree new.npy", "group"),
        (1, "tree ftp://127.0.0.1/new", "URL"),
        (2, "tree new --codec brotli", "brotli"),
        (2, "tree/one new.npy --codec zstd", "--codec"),
        (2, "tree", "FROM and TO"),
    ],
)
def test_a_refused_copy_changes_nothing(command, trees, tmp_path, status, arguments, words):
    subprocess.run(["cp", "-r", trees[3], tmp_path / "tree"], check=True)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_text("kept")
    before = snapshot(tmp_path)
    assert words in command("copy", *arguments.split(), status=status, cwd=tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("linked", ["", "zarr.json", "c", "c/0/0"])
def test_overwrite_spares_what_the_source_links_to(command, tmp_path, linked):
    zarr.create_group(tmp_path / "from").create_array("a", data=VALUES)
    (tmp_path / "from/a").rename(tmp_path / "to")
    if linked:
        zarr.create_array(tmp_path / "from/a", data=VALUES)
        (tmp_path / "from/a" / linked).rename(tmp_path / "aside")
    (tmp_path / "from/a" / linked).symlink_to(tmp_path / "to" / linked)
    before = snapshot(tmp_path)
    for source in ("from", "from/a"):
        assert "within each other" in command("copy", source, "to", "--overwrite", status=1, cwd=tmp_path)
    assert snapshot(tmp_path) == before
    command("copy", "from", "other", "--overwrite", "--no-sync", cwd=tmp_path)
    assert np.array_equal(zarr.open_array(tmp_path / "other/a")[:], VALUES)


def test_overwrite_spares_a_npy_source(command, tmp_path):
    zarr.create_group(tmp_path)
    np.save(tmp_path / "in.npy", VALUES)
    assert "within each other" in command("copy", tmp_path / "in.npy", tmp_path, "--overwrite", status=1)
    assert np.array_equal(np.load(tmp_path / "in.npy"), VALUES)


@pytest.mark.parametrize("name", ["out.npy", "new/out.zip"])
def test_a_full_disk_leaves_no_part_of_a_file(command, tmp_path, name):
    zarr.create_array(tmp_path / "from", data=np.ones(1 << 17, "u1"), compressors=None)
    before = snapshot(tmp_path)
    message = command("copy", "from", name, status=1, cwd=tmp_path, **FULL_DISK)
    assert name in message and "too large" in message and snapshot(tmp_path) == before


def test_two_copies_do_not_mix_in_one_npy(command, tmp_path):
    zarr.create_array(tmp_path / "from", data=VALUES)
    with (tmp_path / "out.npy.partial").open("wb", buffering=0) as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        other.write(b"theirs")
        assert "another copy" in command("copy", "from", "out.npy", status=1, cwd=tmp_path)
    assert (tmp_path / "out.npy.partial").read_bytes() == b"theirs"
    command("copy", "from", "out.npy", cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "out.npy"), VALUES) and not list(tmp_path.glob("*.partial"))


def kill_copy(source, target, *options):
    """Kills it once it has stored b/c/8. It cannot finish, since the next chunk's lock is held."""
    (target / "b/c").mkdir(parents=True)
    with (target / "b/c/9.__lock").open("wb") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        with subprocess.Popen([PROGRAM, "copy", source, target, "--lock-timeout", "120000", *options]) as copy:
            while copy.poll() is None and not (target / "b/c/8").exists():
                time.sleep(0.01)
            copy.kill()
    assert copy.returncode < 0


def versions(path):
    return {
        file: (file.stat().st_ino, file.stat().st_mtime_ns)
        for file in path.rglob("[0-9]*")
        if file.suffix == "" and file.is_file()
    }


@pytest.mark.parametrize("options", [[], ["--codec", "blosc-lz4"]])
def test_a_killed_copy_resumes(command, tmp_path, options):
    source, target = tmp_path / "from", tmp_path / "to"
    values = np.ones(40 << 20, "u1")
    noise = np.random.default_rng(1).integers(0, 256, 1 << 20, "u1")
    values[-len(noise) :] = noise
    group = zarr.create_group(source)
    group.create_array("a", data=VALUES)
    array = group.create_array("b", data=values, chunks=(4 << 20,))
    kill_copy(source, target, "--no-sync", *options)
    assert "no array" in command("info", target / "b", status=1) and "unfinished" in command("info", target, status=1)
    done = versions(target)
    if options:
        del done[target / "b/c/8"]  # Its box was not finished.
    assert len(done) >= (9 if options else 1)
    command("copy", source, target, "--no-sync", *options)
    assert done.items() < versions(target).items()
    assert np.array_equal(zarr.open_group(target)["b"][:], values)
    assert {file.name for file in target.rglob("*") if not file.name.isdigit()} == {"a", "b", "c", "zarr.json"}

    assert "b/c/9: " in command("copy", source, target, "--no-sync", "--overwrite", *options, status=1, **FULL_DISK)
    array[: 4 << 20], group["a"][0, 0] = 0, 9
    command("copy", source, target, "--no-sync", *options)
    assert not zarr.open_array(target / "b")[: 4 << 20].any() and zarr.open_array(target / "a")[0, 0] == 9


@pytest.mark.parametrize("order", "CF")
def test_a_copy_needs_less_memory_than_its_array(command, tmp_path, order):
    values = np.asarray(np.add.outer(np.arange(3000, dtype="u8") << 32, np.arange(4000, dtype="u8")), order=order)
    np.save(tmp_path / "in.npy", values)
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (values.nbytes * 3 // 4,) * 2)}
    command("copy", tmp_path / "in.npy", tmp_path / "a", "--chunks", "700,300", "--no-sync", "--threads", 1, **limited)
    command("copy", tmp_path / "a", tmp_path / "b", "--chunks", "100,1100", "--no-sync", "--threads", 1, **limited)
    assert np.array_equal(zarr.open_array(tmp_path / "b")[:], values)


def test_a_terminal_gets_a_progress_bar(trees, tmp_path):
    text = shown_on_a_terminal("copy", trees[3], tmp_path / "a")
    assert text.startswith(b"\rcopy [ ") and b"#] 100%" in text and text.endswith(b"\n")
    assert shown_on_a_terminal("copy", trees[3], tmp_path / "b", "--quiet") == b""


def test_check_names_each_damaged_object(command, trees, tmp_path):
    command("copy", trees[3], tmp_path, "--no-sync")
    assert command("check", tmp_path).startswith(b"no damage in 6 stored chunks or shards\n")
    shard = (tmp_path / "sub/a/c/0/0").read_bytes()
    (tmp_path / "sub/a/c/0/0").write_bytes(shard.replace(b"\x28\xb5\x2f\xfd", b"last")[:-68] + shard[-68:])
    (tmp_path / "sub/a/c/2/0").write_bytes(shard[:-1])
    (tmp_path / "words/c/1").write_bytes(b"")
    metadata = json.loads((tmp_path / "one/zarr.json").read_text())
    (tmp_path / "one/zarr.json").write_text(json.dumps(metadata | {"shape": None}))
    *lines, summary = command("check", tmp_path, status=1, prints=True).splitlines()
    assert sorted(line.split(": ")[0] for line in lines) == ["one/zarr.json", "sub/a/c/0/0", "sub/a/c/2/0", "words/c/1"]
    assert "4 cannot be read" in summary and "words/c/1" in summary
