"""v2 arrays as GDAL, netCDF and earlier releases of zarr-python spell them. numcodecs makes the chunks."""

import json

import numcodecs
import numpy as np
import pytest
import zarr
from binding import Array

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def store(path, dtype, length, chunk=None, **members):
    metadata = dict(zarr_format=2, shape=[length], chunks=[length], dtype=dtype, order="C")
    (path / ".zarray").write_text(json.dumps(metadata | dict(fill_value=None, filters=None, compressor=None) | members))
    if chunk is not None:
        (path / "0").write_bytes(bytes(chunk))


@pytest.mark.parametrize("word, flags", [("NONE", 0), ("BYTE", 1), ("BIT", 4)])
def test_gdal_names_bloscs_shuffle(tmp_path, word, flags):
    values = np.arange(512, dtype="i4")
    blosc = dict(id="blosc", cname="lz4", clevel=5, shuffle=word, blocksize=0)
    store(tmp_path, "<i4", 512, numcodecs.Blosc("lz4", 5, min(flags, 2)).encode(values), compressor=blosc)
    array = Array(tmp_path, "int32", 1)
    assert np.array_equal(array.read(), values)
    array.write(None, values + 1)
    stored = (tmp_path / "0").read_bytes()
    assert stored[2] & 5 == flags
    assert numcodecs.Blosc().decode(stored) == (values + 1).tobytes()


@pytest.mark.parametrize("dtype", ["<i2", "<f8"])
@pytest.mark.parametrize("size, checked", [("0", False), (0, False), (0, True)])
def test_netcdf_shuffles_whole_values_and_calls_their_size_zero(tmp_path, dtype, size, checked):
    values = np.arange(300, 340).astype(dtype)
    plain = np.frombuffer(numcodecs.Fletcher32().encode(values) if checked else values, "u1")
    cut = len(plain) // values.itemsize * values.itemsize  # The checksum is shuffled too if it makes whole values.
    stored = np.concatenate([numcodecs.Shuffle(values.itemsize).encode(plain[:cut]), plain[cut:]])
    filters = [dict(id="fletcher32")] * checked + [dict(id="shuffle", elementsize=size)]
    store(tmp_path, dtype, 40, numcodecs.Zlib().encode(stored), filters=filters, compressor=dict(id="zlib", level="1"))
    assert np.array_equal(Array(tmp_path, np.dtype(dtype), 1).read(), values)


@pytest.mark.parametrize(
    "dtype, codec, values",
    [("<U3", numcodecs.VLenUTF8(), ["é", "", "abc"]), ("|S3", numcodecs.VLenBytes(), [b"x", b"", b"abc"])],
)
def test_zarr_python_3_0_gave_fixed_strings_an_object_codec(tmp_path, dtype, codec, values):
    store(tmp_path, dtype, 3, codec.encode(np.array(values, object)), filters=[codec.get_config()], fill_value="")
    assert Array(tmp_path, "string" if "U" in dtype else "bytes", 1).read().tolist() == values


@pytest.mark.parametrize("fill", [0, -1, float("nan")])
def test_empty_strings_survive_a_number_as_their_fill_value(tmp_path, fill):
    store(tmp_path, "|O", 2, filters=[dict(id="vlen-utf8")], fill_value=fill)
    array = Array(tmp_path, "string", 1)
    assert array.read().tolist() == ["", ""]
    array.write(None, np.array(["", ""], object))
    assert zarr.open_array(tmp_path)[:].tolist() == ["", ""]


@pytest.mark.parametrize("dtype", ["<U2", "|S2"])
def test_empty_fixed_strings_are_stored_if_the_fill_value_is_zero(tmp_path, dtype):
    store(tmp_path, dtype, 2, fill_value=0)
    Array(tmp_path, np.dtype(dtype), 1).write(None, np.zeros(2, dtype))
    assert (tmp_path / "0").read_bytes() == np.zeros(2, dtype).tobytes()


@pytest.mark.parametrize("dtype", ["<M8[s]", ">m8[D]"])
def test_times_without_a_fill_value_keep_the_nat_that_zarr_python_leaves_out(tmp_path, dtype):
    values = np.array(["NaT", "NaT", 0, 0], dtype)
    zarr.create_array(tmp_path, data=values, chunks=(2,), zarr_format=2, fill_value=None)
    assert not (tmp_path / "0").exists()
    np.testing.assert_array_equal(Array(tmp_path, values.dtype, 1).read(), values)


def test_netcdf_490_stores_one_byte_of_each_character(tmp_path):
    """As its ncgen writes `char s(n)`, in the modes nczarr and zarr."""
    store(tmp_path, "<U1", 4, b"abcd", fill_value="", _NCZARR_ARRAY=dict(dimrefs=["/n"], storage="chunked"))
    assert Array(tmp_path, "S1", 1).read().tolist() == [b"a", b"b", b"c", b"d"]
    store(tmp_path, "<U1", 4, b"abcd", fill_value="")
    with pytest.raises(Exception, match=r"netCDF 4\.9\.0.*\|S1"):
        Array(tmp_path, "U1", 1).read()


def test_rarr_gives_one_axis_as_a_bare_number(tmp_path):
    store(tmp_path, "<i4", 2, np.array([7, 8], "<i4"), shape=2, chunks=2)
    assert Array(tmp_path, "int32", 1).read().tolist() == zarr.open_array(tmp_path)[:].tolist() == [7, 8]


@pytest.mark.parametrize("level", [0, 5])
def test_z5py_pads_blosc_frames(tmp_path, level):
    values = np.arange(512, dtype="i4")
    blosc = numcodecs.Blosc("lz4", level)
    store(tmp_path, "<i4", 512, bytes(blosc.encode(values)) + bytes(16), compressor=blosc.get_config())
    assert np.array_equal(zarr.open_array(tmp_path)[:], values)
    assert np.array_equal(Array(tmp_path, "int32", 1).read(), values)
