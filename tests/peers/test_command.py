"""The zarr command, with zarr-python and xarray on the other side."""

import gzip
import io
import json
import resource
import struct

import numcodecs
import numpy as np
import pytest
import xarray
import zarr


def snapshot(path):
    return {str(file): file.is_file() and file.read_bytes() for file in path.rglob("*")}


@pytest.fixture
def cube(tmp_path):
    values = np.arange(4 * 5 * 6, dtype="<i2").reshape(4, 5, 6)
    zarr.open_group(tmp_path / "g").create_array("sub/cube", data=values, chunks=(3, 2, 4))
    return tmp_path / "g/sub/cube", values


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("codec", ["none", "zstd", "gzip", "blosc-lz4", "blosc-zstd"])
def test_create_write_append_resize(command, tmp_path, codec, zarr_format):
    path, rows = tmp_path / "a", np.arange(30, dtype="<f4").reshape(10, 3)
    command(
        "create",
        path,
        "--shape",
        "0,3",
        "--dtype",
        "float32",
        "--chunks",
        "4,3",
        "--fill",
        "NaN",
        "--codec",
        codec,
        "--format",
        zarr_format,
    )
    command("append", path, stdin=rows.tobytes())
    command("write", path, "--region", "1:9:3,-1", "--no-sync", "--threads", 2, stdin=bytes(12))
    command("resize", path, "--shape", "9,4")
    rows[1:9:3, -1] = 0
    array = zarr.open_array(path)
    np.testing.assert_array_equal(array[:], np.pad(rows[:9], [(0, 0), (0, 1)], constant_values=np.nan))
    assert (array.metadata.zarr_format, array.chunks) == (zarr_format, (4, 3))


@pytest.mark.parametrize("region", ["0:2,:,5", "1", "-1,-2", "::2,1:,:-1:3", "2:2", "3:1", " 1 : 3 , 0 ", "1,2,3"])
def test_regions_are_numpys(command, cube, region):
    path, values = cube
    want = eval(f"values[{region}]", {"values": values})
    assert command("cat", path, "--raw", "--region", region) == want.tobytes()
    np.testing.assert_array_equal(
        np.load(io.BytesIO(command("cat", path, "--npy", "--region", region))), want, strict=True
    )


@pytest.mark.parametrize(
    ("dtype", "fill", "want", "text"),
    [
        ("bool", "True", True, "true"),
        ("int8", "-128", -128, "-128"),
        ("uint64", str(2**64 - 1), 2**64 - 1, str(2**64 - 1)),
        ("float16", "-inf", -np.inf, "-Infinity"),
        ("float16", "-.5", -0.5, "-0.5"),
        ("float32", "0.1", np.float32(0.1), "0.1"),
        ("float64", "1e-300", 1e-300, "1e-300"),
        ("complex64", "1,-2", 1 - 2j, "1-2j"),
        ("string", 'é "x"', 'é "x"', r'"é \"x\""'),
    ],
)
def test_fill_values_and_text(command, tmp_path, dtype, fill, want, text):
    command("create", tmp_path, "--shape", "2,2", "--dtype", dtype, "--fill", fill)
    assert zarr.open_array(tmp_path)[:].tolist() == [[want] * 2] * 2
    assert command("cat", tmp_path).decode() == f"{text} {text}\n" * 2


def test_strings_travel_with_their_lengths(command, tmp_path):
    words = ["", "é🌍", "a\nb"]
    raw = b"".join(struct.pack("<I", len(word.encode())) + word.encode() for word in words)
    command("create", tmp_path, "--shape", "0", "--dtype", "string", "--chunks", "2")
    command("append", tmp_path, stdin=raw)
    assert "item 2" in command("append", tmp_path, stdin=raw[:-1], status=1)
    assert zarr.open_array(tmp_path)[:].tolist() == words
    assert command("cat", tmp_path, "--raw") == raw


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_xarray_opens_a_new_array_in_a_group(command, tmp_path, zarr_format):
    zarr.open_group(tmp_path, zarr_format=zarr_format)
    command("create", "site/wind", "--shape", "0,2", "--dtype", "int32", "--dims", "time, axis", cwd=tmp_path)
    command("append", ".", stdin=np.arange(6, dtype="<i4").tobytes(), cwd=tmp_path / "site/wind")
    command("attrs", tmp_path / "site/wind", "--set", "units", '"m/s"')
    wind = xarray.open_zarr(tmp_path, group="site", consolidated=False, chunks=None).wind
    assert (wind.dims, wind.attrs, wind.values.tolist()) == (
        ("time", "axis"),
        {"units": "m/s"},
        [[0, 1], [2, 3], [4, 5]],
    )


def test_attributes_keep_their_text(command, cube):
    path, name, value = cube[0], 'a "b"\\\n-é', {"x": [-1, 2**64 - 1, "🌍"]}
    zarr.open_array(path).attrs["theirs"] = "é\t"
    command("attrs", "--set", name, json.dumps(value), path)
    command("attrs", path, "--set", "n", "-5")
    assert (
        json.loads(command("attrs", path))
        == dict(zarr.open_array(path).attrs)
        == {"theirs": "é\t", name: value, "n": -5}
    )
    command("attrs", path, "--delete", name)
    assert set(zarr.open_array(path).attrs) == {"theirs", "n"}


def test_info_and_tail(command, cube):
    path, values = cube
    root = path.parent.parent
    described = json.loads(command("info", root, "--json"))["children"]["sub"]["children"]["cube"]
    assert (described["shape"], described["dtype"], described["chunks"]) == ([4, 5, 6], "int16", [3, 2, 4])
    assert command("info", root).decode().splitlines()[1:] == ["  sub/", "    cube  int16 [4, 5, 6]"]
    assert b"bytes, zstd" in command("info", path)
    assert command("tail", path, "--rows", 2, "--raw") == values[-2:].tobytes()


@pytest.mark.parametrize(
    ("status", "arguments", "stdin", "words"),
    [
        (1, "write", bytes(239), "239 bytes"),
        (1, "write", bytes(241), "more than the 240"),
        (1, "append", bytes(61), "rows of 60"),
        (1, "write --region 0:5", bytes(300), "out of bounds"),
        (1, "cat --region 4", b"", "out of bounds"),
        (1, "cat --region=-5:", b"", "out of bounds"),
        (1, "cat --region 0,0,0,0", b"", "more axes"),
        (1, "resize --shape 1,1", b"", "has 3"),
        (1, "create --shape 1 --dtype int16", b"", "exists"),
        (1, "create --shape 1,1,1 --dtype int8 --if-missing", b"", "is int16"),
        (1, "create --shape 4 --dtype int8 --chunks 2 --shards 3 --overwrite", b"", "divide"),
        (1, "create --shape 4 --dtype int8 --fill 1.5 --overwrite", b"", "fill_value"),
        (1, "create --shape 4 --dtype int8 --dims a,b --overwrite", b"", "--dims"),
        (1, "attrs --set a {", b"", "not valid JSON"),
        (1, "attrs --set units m/s", b"", "needs quotes"),
        (1, "attrs --delete a", b"", "no attribute"),
        (2, "cat --region a:b", b"", "--region"),
        (2, "cat --region ::0", b"", "--region"),
        (2, "cat --raw --npy", b"", "exclude"),
        (2, "cat --shape 1", b"", "unknown option"),
        (2, "cat -raw", b"", "unknown option -raw"),
        (2, "cat --raw=1", b"", "--raw takes no value"),
        (2, "create --shape 1 --dtype int8 --codec zstd --shuffle bit --overwrite", b"", "only Blosc"),
        (2, "cat --threads", b"", "needs a value"),
        (2, "cat extra", b"", "unexpected"),
        (2, "resize", b"", "--shape"),
        (2, "resize --shape 1,-1,1", b"", "--shape"),
        (2, "resize --shape 1.5", b"", "--shape"),
        (2, "create --shape 1 --dtype int7", b"", "int7"),
        (2, "attrs --set a", b"", "--set"),
        (2, "frobnicate", b"", "unknown command"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(command, cube, tmp_path, status, arguments, stdin, words):
    name, *rest = arguments.split()
    before = snapshot(tmp_path)
    assert words in command(name, cube[0], *rest, stdin=stdin, status=status)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_linked_array_belongs_to_the_group_that_links_it(command, tmp_path, zarr_format):
    dataset = xarray.Dataset({"t": (("time", "x"), np.ones((2, 3)))})
    dataset.to_zarr(tmp_path / "set", zarr_format=zarr_format, consolidated=True)
    (tmp_path / "set/t").rename(tmp_path / "elsewhere")
    (tmp_path / "set/t").symlink_to("../elsewhere")
    command("append", "set/t", stdin=bytes(24), cwd=tmp_path)
    assert xarray.open_zarr(tmp_path / "set", consolidated=True, chunks=None).t.shape == (3, 3)
    command("create", "set/t", "--shape", "4", "--dtype", "int8", "--dims", "y", "--overwrite", cwd=tmp_path)
    assert xarray.open_zarr(tmp_path / "set", consolidated=True, chunks=None).t.shape == (4,)


@pytest.mark.parametrize("mark, want", [("-9999", [1, np.nan]), ("1.0e0", [np.nan, -9999]), ('"NaN"', [1, -9999])])
def test_xarray_takes_a_fill_attribute_from_the_command(command, tmp_path, mark, want):
    zarr.create_group(tmp_path).create_array("a", data=np.array([1, -9999], "f4"), dimension_names=["x"])
    command("attrs", tmp_path / "a", "--set", "_FillValue", mark)
    np.testing.assert_array_equal(xarray.open_zarr(tmp_path, consolidated=False, chunks=None).a.values, want)


@pytest.mark.parametrize("name", ["cat", "write", "append", "tail", "info", "attrs"])
def test_a_missing_node_is_not_made(command, tmp_path, name):
    assert "no array or group" in command(name, tmp_path, status=1)
    assert f"directory {tmp_path}/absent does not exist" in command(name, tmp_path / "absent", status=1)
    assert snapshot(tmp_path) == {}
    assert command(name, "--help").startswith(f"usage: zarr {name}".encode())
    assert command("help", name) == command(name, "--help")


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("g/sbu/cube/", "the directory g/sbu does not exist"),
        ("./h//sub", "the directory ./h does not exist"),
        ("new/a.zip/sub", "the directory new does not exist"),
        ("a.zip/sub", "no such zip archive"),
        ("g/zarr.json", "zarr.json is a file, not a directory"),
        ("g/sub/cube/c/0/0/0/x", "0 is a file, not a directory"),
        ("a.npz", "unzip it"),
    ],
)
def test_a_mistyped_path_is_named(command, cube, tmp_path, path, words):
    np.savez(tmp_path / "a.npz", cube[1])
    before = snapshot(tmp_path)
    assert words in command("info", path, status=1, cwd=tmp_path)
    assert words in command("attrs", path, "--set", "a", "1", status=1, cwd=tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "damage", [lambda file: file.write_bytes(b""), lambda file: file.mkdir(), lambda file: file.symlink_to("gone")]
)
def test_a_chunk_that_cannot_be_read_is_never_fill(command, cube, damage):
    chunk = cube[0] / "c/1/0/1"
    chunk.unlink()
    damage(chunk)
    assert "sub/cube/c/1/0/1: " in command("cat", cube[0], "--raw", status=1)


@pytest.mark.parametrize("codec", ["zstd", "gzip"])
def test_a_chunk_may_be_several_frames(command, tmp_path, codec):
    encode = gzip.compress if codec == "gzip" else numcodecs.Zstd().encode
    command("create", tmp_path, "--shape", "6", "--dtype", "uint8", "--codec", codec, "--format", "2")
    (tmp_path / "0").write_bytes(encode(b"abc") + encode(b"def"))
    assert command("cat", tmp_path, "--raw") == b"abcdef"
    assert command("cat", tmp_path, "--raw", "--region", "1:5") == b"bcde"


def test_a_zstd_frame_may_lack_its_size(command, tmp_path):
    command("create", tmp_path, "--shape", "3", "--dtype", "uint8", "--codec", "zstd", "--format", "2")
    magic, no_size, window, last_raw_block_of_3 = b"\x28\xb5\x2f\xfd", b"\0", b"\0", b"\x19\0\0"
    (tmp_path / "0").write_bytes(magic + no_size + window + last_raw_block_of_3 + b"abc")
    assert command("cat", tmp_path, "--raw") == b"abc"


def test_large_input_and_output_stream(command, tmp_path):
    values = np.arange(3 * 5000 * 1500, dtype="<u4").reshape(3, 5000, 1500)
    path, file = tmp_path / "a", tmp_path / "input"
    command("create", path, "--shape", "0,5000,1500", "--dtype", "uint32", "--chunks", "3,700,700")
    command("append", path, "--no-sync", stdin=values[:2].tobytes())
    file.write_bytes(b"skip" + values[2].tobytes())
    with file.open("rb", buffering=0) as opened:
        opened.seek(4)
        command("append", path, "--no-sync", stdin=opened)
    assert np.array_equal(zarr.open_array(path)[:], values)

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (values.nbytes, values.nbytes))

    assert command("cat", path, "--raw", "--threads", 1, preexec_fn=limit_memory) == values.tobytes()
    assert command("cat", path, "--raw", "--region", ":,1::2") == values[:, 1::2].tobytes()
