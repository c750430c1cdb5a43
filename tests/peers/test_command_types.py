"""The command's text, .npy files and pictures for every data type, with NumPy on the other side."""

import io
import json
import struct

import ml_dtypes
import numpy as np
import pytest
import zarr
from PIL import Image

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
NUMBERS = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()
FLAT_RECORD = [("é'\"\n", ">f4"), ("when", "<M8[s]"), ("名", ">U2"), ("id", "S3")]
DEEP_RECORD = [("at", [("x", ">i2"), ("y", "<f8", (1,))], (2,)), ("grid", ">u2", (2, 3))]
SMALL = [name for name in dir(ml_dtypes) if name.startswith(("bfloat", "float", "int", "uint")) and name[-2:] != "t1"]


def sample(dtype, shape=(5, 4, 3)):
    dtype = np.dtype(dtype)
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    if not dtype.names:
        return (numbers.astype("u8").view("V8") if dtype.kind == "V" else numbers * 3 % 101).astype(dtype)
    values = np.zeros(shape, dtype)
    for name in dtype.names:
        values[name] = sample(dtype[name].base, shape + dtype[name].shape)
    return values


def saved(values, **options):
    np.lib.format.write_array(file := io.BytesIO(), np.asanyarray(values), **options)
    return file.getvalue()


def loaded(command, *arguments):
    return np.load(io.BytesIO(command("cat", "--npy", *arguments)))


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize(
    ("dtype", "zarr_format"),
    [(dtype, 3) for dtype in [*NUMBERS, ">i8", ">c8", "S4", ">U3", "V8", "M8[10ms]", ">m8[D]", FLAT_RECORD]]
    + [(dtype, 2) for dtype in [">f2", "U3", "M8[ns]", FLAT_RECORD, DEEP_RECORD]],
    ids=str,
)
def test_npy_in_and_out(command, tmp_path, dtype, zarr_format):
    values = np.asarray(sample(dtype), order="F" if len(str(dtype)) % 2 else "C")
    want = values.astype(values.dtype.newbyteorder("<"))
    (tmp_path / "in.npy").write_bytes(saved(values))
    command("copy", tmp_path / "in.npy", tmp_path / "a", "--chunks", "2,3,2", "--format", zarr_format, "--no-sync")
    if dtype is not DEEP_RECORD:  # zarr-python 3 has no such records.
        np.testing.assert_array_equal(zarr.open_array(tmp_path / "a")[:], want, strict=True)
    command("append", tmp_path / "a", "--npy", "--no-sync", stdin=saved(values))
    np.testing.assert_array_equal(loaded(command, tmp_path / "a"), np.concatenate([want, want]), strict=True)


@pytest.mark.parametrize(
    "values",
    [
        np.float32(1.5),
        np.zeros((0, 3), "i2"),
        np.array([(1, 2.5)], np.dtype([(("a title", "a"), "u1"), ("é", "f8")], align=True)),
    ],
    ids=["no axes", "empty", "padded"],
)
def test_npy_of_odd_shapes_from_a_pipe(command, tmp_path, values):
    command("copy", "-", tmp_path / "a", stdin=saved(values))
    command("copy", tmp_path / "a", tmp_path / "out.npy")
    got = np.load(tmp_path / "out.npy")
    assert (got.shape, got.dtype.names, got.tolist()) == (values.shape, values.dtype.names, values.tolist())
    assert "--overwrite" in command("copy", tmp_path / "a", tmp_path / "out.npy", status=1)


def test_npy_as_python_2_wrote_it(command, tmp_path):
    header = b"{'shape': (2L,), 'fortran_order': False, 'descr': [(u'a\\xe9', '<i2')], }\n"
    command("copy", "-", tmp_path, stdin=b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + b"\1\0\2\0")
    assert zarr.open_array(tmp_path)[:]["aé"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (saved(np.arange(4))[:-1], "31 bytes of values; its header declares 32"),
        (saved(np.arange(4)) * 2, "its header declares 32"),
        (saved(np.arange(4))[:40], "ends within its header"),
        (saved(np.arange(4)).replace(b"(4,)", b"(-4)"), "header is damaged"),
        (saved(np.arange(4)).replace(b"<i8'", b"<i8 "), "no data type"),
        (saved(np.zeros(1, np.longdouble)), "no data type"),
        (saved(np.array([{}]), allow_pickle=True), "pickled"),
        (saved(np.zeros(1, DEEP_RECORD)), "v2"),
        (b"1,2,3\n4,5,6\n7,8,9\n", "not a .npy file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_npy_is_refused(command, tmp_path, data, words):
    (tmp_path / "in.npy").write_bytes(data)
    assert words in command("copy", tmp_path / "in.npy", tmp_path / "a", status=1)
    assert not (tmp_path / "a").exists()


def test_write_npy_converts_numbers_and_checks_the_shape(command, tmp_path):
    command("create", tmp_path, "--shape", "2,4,3", "--dtype", "int16")
    plane = np.asfortranarray(sample("f8", (4, 3)))
    command("write", tmp_path, "--npy", "--region", "1", stdin=saved(plane))
    command("append", tmp_path, "--npy", stdin=saved(plane))
    assert "(3, 4)" in command("write", tmp_path, "--npy", "--region", "0", stdin=saved(plane.T), status=1)
    assert "int16" in command("write", tmp_path, "--npy", "--region", "0", stdin=saved(plane * 1e6), status=1)
    assert "is S4" in command("write", tmp_path, "--npy", "--region", "0", stdin=saved(plane.astype("S4")), status=1)
    assert "--npy" in command("append", tmp_path, stdin=saved(np.zeros(8, "i2")), status=1)
    assert "--npy" in command("write", tmp_path, "--region", "0", stdin=saved(plane.astype("i2")), status=1)
    assert np.array_equal(zarr.open_array(tmp_path)[:], [plane * 0, plane, plane])


def test_strings_become_numpys(command, tmp_path):
    words = np.array([["", "é🌍"], ["a\0b", "four"]], "T")
    array = zarr.create_array(tmp_path, data=words)
    np.testing.assert_array_equal(loaded(command, tmp_path), words.astype("U4"), strict=True)
    array[0, :1] = np.array(["lost\0"], object)
    assert "NUL" in command("cat", tmp_path, "--npy", status=1)


@pytest.mark.parametrize("unit", "Y M W D h m s ms us ns ps fs as 10s".split())
def test_times_are_iso(command, tmp_path, unit):
    values = np.array([0, 1, -1, 20_000, -1234, 123_456_789, -(2**63)], "i8").view(f"M8[{unit}]")
    command("copy", "-", tmp_path, "--no-sync", stdin=saved(values))
    assert command("cat", tmp_path).decode().split() == np.datetime_as_string(values).tolist()


@pytest.mark.parametrize("name", SMALL)
def test_small_types_print_and_widen(command, tmp_path, name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    is_float = "float" in name
    bits = (ml_dtypes.finfo if is_float else ml_dtypes.iinfo)(dtype).bits
    values = np.arange(0, 2**bits, 1 if bits <= 8 else 127).astype(f"u{dtype.itemsize}").view(dtype)
    with np.errstate(invalid="ignore"):
        wide = values.astype("f4" if is_float else "i1" if name[0] == "i" else "u1")
    command("create", tmp_path, "--shape", len(values), "--dtype", name, "--no-sync")
    command("write", tmp_path, "--no-sync", stdin=(values if is_float else wide).tobytes())
    np.testing.assert_array_equal(loaded(command, tmp_path), wide, strict=True)
    printed = np.array(command("cat", tmp_path).split(), "f8")
    np.testing.assert_allclose(printed, wide, rtol=1e-4)


@pytest.mark.parametrize(
    ("spelt", "dtype", "fill", "want", "text"),
    [
        ("datetime64[ms]", "M8[ms]", "1500", np.datetime64(1500, "ms"), "1970-01-01T00:00:01.500"),
        ("numpy.datetime64[D]", "M8[D]", str(2**62), np.datetime64(2**62, "D"), f"{2**62}D"),
        ("timedelta64[10s]", "m8[10s]", "-3", np.timedelta64(-30, "s"), "-30s"),
        ("m8[ns]", "m8[ns]", "nat", np.timedelta64("NaT", "ns"), "NaT"),
        ("fixed_length_utf32[4]", "U4", 'é"🌍', 'é"🌍', r'"é\"🌍"'),
        ("|S3", "S3", "é", "é".encode(), r'"\xc3\xa9"'),
        ("r8", "V1", "0x00", b"\0", "0x00"),
        ("V2", "V2", "0x01fF", b"\1\xff", "0x01ff"),
        ("x: f4, the id:uint8", [("x", "f4"), ("the id", "u1")], '{"x": 0.5, "the id": 7}', (0.5, 7), "(0.5,7)"),
    ],
)
def test_create_takes_every_kind_of_type(command, tmp_path, spelt, dtype, fill, want, text):
    command("create", tmp_path, "--shape", "1", "--dtype", spelt, "--fill", fill)
    np.testing.assert_array_equal(zarr.open_array(tmp_path)[:], np.array([want], dtype), strict=True)
    assert command("cat", tmp_path).decode() == f"{text}\n"
    command(
        "create",
        tmp_path,
        "--shape",
        "1",
        "--if-missing",
        "--dtype",
        json.loads(command("info", tmp_path, "--json"))["dtype"],
    )


def test_nested_records(command, tmp_path):
    spelt = "(at:2*(x:int16,y:1*float64),grid:2*3*uint16)"
    command("create", tmp_path, "--shape", "0", "--dtype", spelt, "--format", 2)
    command("append", tmp_path, "--npy", stdin=saved(sample(DEEP_RECORD, (1,))))
    assert command("cat", tmp_path) == b"([(0,[0]),(3,[3])],[0,3,6,9,12,15])\n"
    assert f"dtype       {spelt}\n" in command("info", tmp_path).decode()


@pytest.mark.parametrize(
    "spelt", ["U", "U0", "S-1", "datetime64", "f4[2]", "x:", "x:f4,", "(x:f4", "x:0*f4", "f4,f4", ""]
)
def test_a_misspelt_type_is_wrong_usage(command, tmp_path, spelt):
    assert "--dtype" in command("create", tmp_path, "--shape", "1", "--dtype", spelt, status=2)


def picture(command, *arguments):
    return np.asarray(Image.open(io.BytesIO(command("cat", "--png", *arguments))))


def test_pictures(command, tmp_path):
    colours = sample("u1")
    field = np.array([[[-1, 0, 3], [np.nan, np.inf, 1]]], "f4")
    zarr.create_array(tmp_path / "colours", data=colours)
    zarr.create_array(tmp_path / "field", data=field)
    assert np.array_equal(picture(command, tmp_path / "colours"), colours)
    assert np.array_equal(picture(command, tmp_path / "colours", "--region", "::2,:,1"), colours[::2, :, 1])
    assert np.array_equal(picture(command, tmp_path / "colours", "--region", "2:3,:,1"), colours[2:3, :, 1])
    drawn = picture(command, tmp_path / "field")
    assert drawn[..., 0].tolist() == [[0, 64, 255], [0, 255, 128]]
    assert drawn[..., 1].tolist() == [[255, 255, 255], [0, 255, 255]]
    assert picture(command, tmp_path / "field", "--range", "1,-4")[0, :, 0].tolist() == [102, 51, 0]
    assert "2 axes" in command("cat", tmp_path / "colours", "--png", "--region", "0,0", status=1)
    assert "pixels" in command("cat", tmp_path / "colours", "--png", "--region", "0:0,:,0", status=1)
    assert "--range" in command("cat", tmp_path / "colours", "--png", "--range", "1", status=2)
