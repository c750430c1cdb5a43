"""zarr copy gives all of its source, or says what is missing."""

import base64
import contextlib
import json
import os
import resource
import shutil
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr
from conftest import PROGRAM
from test_copy_target import LAYOUTS, VALUES, locked, make_source, write

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning", "ignore::zarr.errors.UnstableSpecificationWarning"
)


def files_of(path):
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def edit(file, **members):
    file.write_text(json.dumps(json.loads(file.read_text()) | members))


def left_out(*arguments):
    """Runs a copy that succeeds, and returns the keys that it names."""
    result = subprocess.run([PROGRAM, "copy", *map(str, arguments)], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return [line.split(" left out ")[1].split(": ")[0] for line in result.stderr.splitlines()]


def has_open(process, part):
    with contextlib.suppress(OSError):
        return any(part in os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir())


def copy_during(change, source, target, *options):
    """Makes the change while the copy waits to write its first chunk. Returns its status and its message."""
    with contextlib.ExitStack() as locks:
        locks.enter_context(locked(*(target / f"c/{index}" for index in range(4))))
        command = [PROGRAM, "copy", source, target, "--threads", "1", *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as copy:
            while copy.poll() is None and not has_open(copy, f"{target}/c/"):
                time.sleep(0.002)
            try:
                change()
            finally:
                locks.close()
            return copy.wait(), copy.stderr.read()


def replace(path, values):
    zarr.create_array(path, data=values, chunks=(10,), overwrite=True)


def shrink_and_grow(path, length):
    array = zarr.open_array(path)
    array.resize((10,))
    array.resize((length,))


@pytest.mark.parametrize("options", LAYOUTS)
@pytest.mark.parametrize(
    "change",
    [
        lambda path: zarr.open_array(path).resize((5,)),
        lambda path: zarr.open_array(path).resize((35,)),
        lambda path: shrink_and_grow(path, 40),
        lambda path: shrink_and_grow(path, 60),
        lambda path: replace(path, 0 * VALUES),
        lambda path: replace(path, -VALUES),
        lambda path: replace(path, -np.arange(60, dtype="i4")),
        lambda path: shutil.rmtree(path / "c"),
        shutil.rmtree,
    ],
)
def test_a_source_that_loses_values_fails_the_copy(tmp_path, change, options):
    source, target = tmp_path / "from", tmp_path / "to"
    replace(source, VALUES)
    status, message = copy_during(lambda: change(source), source, target, *options)
    assert status == 1 and str(source) in message and not (target / "zarr.json").exists()


@pytest.mark.parametrize("options", LAYOUTS)
def test_a_source_that_grows_is_copied_as_it_was(tmp_path, options):
    def grow():
        array = zarr.open_array(source)
        array.append(VALUES)
        array.attrs["note"] = 1

    source, target = tmp_path / "from", tmp_path / "to"
    replace(source, VALUES[:35])
    assert copy_during(grow, source, target, *options) == (0, "")
    assert np.array_equal(zarr.open_array(target)[:], VALUES[:35])


@pytest.mark.parametrize("options", [[], ["--chunks", 7], ["--format", 2]])
@pytest.mark.parametrize("name", ["to", "to.zip"])
def test_other_files_are_kept(command, tmp_path, name, options):
    source = make_source(tmp_path / "from")
    zarr.create_group(source / "OME")
    others = ["OME/METADATA.ome.xml", "README", "docs/deep/é 1.txt", "a/notes", "a/c/notes", "._a", "b.partial"]
    for other in others:
        write(source / other, other)
    write(source / "empty", "")
    (source / "linked").symlink_to("README")
    command("copy", source, tmp_path / name, *options)
    if name == "to.zip":
        shutil.unpack_archive(tmp_path / name, tmp_path / "to")
    wanted = {other: other.encode() for other in others} | {"empty": b"", "linked": b"README"}
    assert wanted.items() <= files_of(tmp_path / "to").items()


def test_what_cannot_be_kept_is_named(tmp_path):
    source = make_source(tmp_path / "from")
    os.mkfifo(source / "pipe")
    (source / "broken").symlink_to("nowhere")
    (source / "folder").symlink_to(write(tmp_path / "elsewhere/file").parent)
    for name in ("a/0", "a/.zattrs", "docs/zarr-copy.partial"):
        write(source / name)
    named = left_out(source, tmp_path / "to", "--format", 2)
    assert named == ["a/.zattrs", "a/0", "broken", "docs/zarr-copy.partial", "folder", "pipe"]
    assert np.array_equal(zarr.open_array(tmp_path / "to/a")[:], VALUES)
    write(tmp_path / "to/a/2023")
    assert left_out(tmp_path / "to", tmp_path / "again") == ["a/2023"]


def test_a_closed_lost_and_found_is_named(tmp_path):
    source, target = make_source(tmp_path / "from"), make_source(tmp_path / "to")
    for tree in (source, target):
        (tree / "lost+found").mkdir(mode=0)
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    result = subprocess.run([*unprivileged, PROGRAM, "copy", source, target, "--overwrite"], capture_output=True)
    for tree in (source, target):
        (tree / "lost+found").rmdir()
    assert (result.returncode, result.stderr.count(b"\n")) == (0, 1) and b"left out lost+found" in result.stderr
    assert files_of(target) == files_of(source)


def test_links_in_a_circle_end(tmp_path):
    source = make_source(tmp_path / "from")
    write(source / "docs/file")
    for name in "xy":
        (source / "docs" / name).symlink_to(".")
    assert {name[:6] for name in left_out(source, tmp_path / "to")} == {"docs/x", "docs/y"}
    assert files_of(tmp_path / "to/docs") == {"file": b"mine"}


@pytest.mark.parametrize("options", [[], ["--chunks", 7], ["--format", 3]])
@pytest.mark.parametrize("name", ["x.partial", "._x", "__xarray_dataarray_variable__"])
def test_any_name_of_another_writer_is_copied(command, tmp_path, name, options):
    array = xarray.DataArray(VALUES, dims="x", name=None if name.startswith("__") else name)
    array.to_zarr(tmp_path / "from", zarr_format=2)
    command("copy", tmp_path / "from", tmp_path / "to", *options)
    xarray.testing.assert_identical(xarray.open_dataarray(tmp_path / "to", engine="zarr", consolidated=True), array)
    command("copy", tmp_path / "from" / name, tmp_path / "to" / name, "--overwrite", *options)
    assert np.array_equal(zarr.open_array(tmp_path / "to" / name)[:], VALUES)


def test_nczarrs_members_are_kept_or_named(command, tmp_path):
    source = tmp_path / "from"
    zarr.create_group(source, zarr_format=2).create_array("v", data=VALUES, fill_value=None)
    extra = {"_NCZARR_ARRAY": {"dimrefs": ["/x"], "storage": "chunked"}}
    edit(source / "v/.zarray", **extra)
    edit(source / ".zgroup", _NCZARR_GROUP={"dims": {"x": 40}, "vars": ["v"], "groups": []})
    command("copy", source, tmp_path / "v2", "--chunks", 7)
    assert extra.items() < json.loads((tmp_path / "v2/v/.zarray").read_text()).items()
    assert left_out(source, tmp_path / "v3", "--format", 3) == [".zgroup", "v/.zarray"]
    for copy in ("v2", "v3"):
        assert_same_in_xarray(tmp_path / copy, source)


def test_an_extension_of_v3_is_kept(command, tmp_path):
    replace(tmp_path / "from", VALUES)
    edit(tmp_path / "from/zarr.json", lab={"must_understand": False, "id": 7})
    command("copy", tmp_path / "from", tmp_path / "to", "--chunks", 7)
    assert json.loads((tmp_path / "to/zarr.json").read_text())["lab"]["id"] == 7


def assert_same_in_xarray(one, other):
    opened = [xarray.open_zarr(path, consolidated=False, chunks=None) for path in (one, other)]
    xarray.testing.assert_identical(*opened)
    assert opened[0]["v"].dtype == opened[1]["v"].dtype


def make_variable(path, zarr_format, dtype, fill, attribute):
    """It holds -9, -1 and 0, and has an absent chunk."""
    attributes = {} if attribute is None else {"_FillValue": attribute}
    names = {"dimension_names": ["x"]} if zarr_format == 3 else {}
    if zarr_format == 2:
        attributes["_ARRAY_DIMENSIONS"] = ["x"]
    array = zarr.create_group(path, zarr_format=zarr_format).create_array(
        "v", shape=(9,), chunks=(3,), dtype=dtype, fill_value=fill, attributes=attributes, **names
    )
    array[:6] = np.array([-9, -1, 0, 1, 0, 1]).astype(dtype)


def coded(number):
    return base64.b64encode(struct.pack("<d", number)).decode()


@pytest.mark.parametrize(
    ("dtype", "fill", "attribute", "named"),
    [
        ("f4", -9, -9.0, []),
        ("f8", None, -9.0, []),
        ("f2", None, -9, []),
        ("f4", np.nan, np.nan, []),
        ("f4", np.nan, -9.0, ["v/.zattrs"]),
        ("f4", -1, -9.0, ["v/.zattrs"]),
        ("i2", None, -9.0, []),
        ("i2", -1, -9, ["v/.zattrs"]),
        ("u8", 2**64 - 1, None, []),
        ("c8", -9 + 0j, None, []),
        ("?", True, None, []),
    ],
)
def test_missing_values_from_v2_to_v3(tmp_path, dtype, fill, attribute, named):
    make_variable(tmp_path / "from", 2, dtype, fill, attribute)
    assert left_out(tmp_path / "from", tmp_path / "to", "--format", 3) == named
    assert_same_in_xarray(tmp_path / "to", tmp_path / "from")
    assert np.array_equal(*(zarr.open_array(tmp_path / side / "v")[:] for side in ("from", "to")), equal_nan=True)


@pytest.mark.parametrize(
    ("dtype", "fill", "attribute"),
    [
        ("i1", -1, None),
        ("f4", -1, None),
        ("f4", np.nan, None),
        ("i1", -1, -9),
        ("i1", -1, 999),
        ("f8", -1, coded(-9)),
        ("c16", -1, [coded(-9), coded(0)]),
        ("?", True, None),
        ("U2", "-1", None),
        ("m8[s]", -1, None),
    ],
)
def test_missing_values_from_v3_to_v2(command, tmp_path, dtype, fill, attribute):
    make_variable(tmp_path / "from", 3, dtype, fill, attribute)
    command("copy", tmp_path / "from", tmp_path / "to", "--format", 2)
    assert_same_in_xarray(tmp_path / "to", tmp_path / "from")
    np.testing.assert_array_equal(*(zarr.open_array(tmp_path / side / "v")[:] for side in ("from", "to")))


@pytest.mark.parametrize(
    ("zarr_format", "members"),
    [
        (2, {"compressor": {"id": "pcodec"}}),
        (2, {"filters": [{"id": "pickle"}], "dtype": "|O", "fill_value": None}),
        (3, {"codecs": [{"name": "numcodecs.pcodec"}]}),
        (3, {"data_type": "int128"}),
        (3, {"chunk_key_encoding": {"name": "fanout"}}),
    ],
)
def test_an_array_that_cannot_be_decoded_is_copied_byte_for_byte(command, tmp_path, zarr_format, members):
    source = make_source(tmp_path / "from", zarr_format)
    edit(source / "a" / (".zarray" if zarr_format == 2 else "zarr.json"), **members)
    command("copy", source, tmp_path / "to")
    assert files_of(tmp_path / "to") == files_of(source)
    assert "a/" in command("copy", source, tmp_path / "other", "--chunks", 7, status=1)
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize("options", ["--shards none", "--codec gzip", "--chunks 32,32,32", "--shards 1024,1024,2048"])
def test_a_sparse_shard_costs_what_it_stores(command, tmp_path, options):
    """Its 8 GiB of fill values would fit neither limit."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 28,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (3, 3))

    source, target = tmp_path / "from", tmp_path / "to"
    command(
        "create",
        source,
        "--shape",
        "2048,2048,2048",
        "--dtype",
        "uint8",
        "--chunks",
        "64,64,64",
        "--shards",
        "2048,2048,2048",
    )
    values = np.random.default_rng(1).integers(1, 256, (64, 64, 64), "u1")
    for region in ("64:128,0:64,128:192", "1984:,1000:1064,1984:"):
        command("write", source, "--region", region, stdin=values.tobytes())
    command("copy", source, target, "--threads", 1, *options.split(), preexec_fn=limit)
    array = zarr.open_array(target)
    assert np.array_equal(array[64:128, :64, 128:192], values) and np.array_equal(
        array[1984:, 1000:1064, 1984:], values
    )
    assert not array[63:129, 64, 127:193].any()


def test_a_large_shard_is_filled_in_parts(command, tmp_path):
    values = np.add.outer(np.arange(3000, dtype="u8") << 32, np.arange(3100, dtype="u8"))
    np.save(tmp_path / "in.npy", values)
    command("copy", tmp_path / "in.npy", tmp_path / "a", "--chunks", "300,700", "--shards", "3000,3500")
    command("copy", tmp_path / "a", tmp_path / "b", "--chunks", "290,100", "--shards", "2900,3100")
    assert np.array_equal(zarr.open_array(tmp_path / "b")[:], values)
