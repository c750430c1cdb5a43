"""Each data type, codec and layout that GDAL or zarr-python 2 has, and the spellings that other readers insist on."""

import ctypes as c
import json

import numpy as np
import pytest
import tensorstore
import xarray
import zarr
from binding import Array, Lengths, call, library
from readers import gdal_reads, zarr_2_reads

NUMBERS = np.arange(35).reshape(5, 7) * 3 % 101
CODECS = "blosc-lz4 none zstd gzip blosc-zstd blosc-lz4hc blosc-zlib zlib lz4".split()  # By their ZARR_CODEC_ numbers.


def write(path, values, **desc):
    dtype = "string" if values.dtype == object else values.dtype
    lengths = {"shape": Lengths(*values.shape), "chunks": Lengths(2, 4)}
    Array(path, dtype, values.ndim, lengths | desc).write(None, values)


def on_store(path, name, *arguments):
    store = c.c_void_p()
    call("store_open_dir", c.byref(store), bytes(path), None)
    try:
        call(name, store, *arguments, None)
    finally:
        library.zarr_store_close(store, None)


def write_group(path, zarr_format, arrays):
    zarr.create_group(path, zarr_format=zarr_format)
    for name, (values, desc) in arrays.items():
        write(path / name, values, format=zarr_format, **desc)
    on_store(path, "consolidate", b"")
    return {name: values for name, (values, _) in arrays.items()}


def common_arrays(codecs):
    arrays = {dtype: (NUMBERS.astype(dtype), {}) for dtype in "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()}
    layouts = {name: {"codec": CODECS.index(name)} for name in codecs}
    layouts |= {"big": {"big_endian": True}, "f": {"order_f": True}, "bits": {"shuffle": 2}}
    layouts |= {"nested": {"separator": b"/"}, "flat": {"separator": b"."}}
    return arrays | {name: (NUMBERS.astype("i4"), desc) for name, desc in layouts.items()}


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_gdal_reads_what_we_write(tmp_path, zarr_format):
    arrays = common_arrays(CODECS if zarr_format == 2 else CODECS[:7])
    if zarr_format == 3:
        for name, desc in {"last": {}, "first": {"index_first": True}, "checked": {"checksum": True}}.items():
            arrays[name] = NUMBERS.astype("u2"), {"shards": Lengths(4, 8)} | desc
    want = write_group(tmp_path / "g.zarr", zarr_format, arrays)
    np.testing.assert_equal({name: np.array(a["values"]) for name, a in gdal_reads(tmp_path / "g.zarr").items()}, want)


def test_zarr_2_reads_what_we_write(tmp_path):
    arrays = common_arrays(CODECS)
    for dtype in "?", "c8", "c16", "S3", "U3", "M8[s]", "m8[10ms]", "i2,f4":
        arrays[f"type {dtype}"] = NUMBERS.astype(dtype), {}
    for name in "delta", "shuffle", "crc32", "adler32":
        settings = {"delta": {"dtype": "<i4"}, "shuffle": {"elementsize": 4}}.get(name, {})
        arrays[name] = NUMBERS.astype("i4"), {"filters_json": json.dumps([{"id": name} | settings]).encode()}
    arrays["text"] = np.strings.add(NUMBERS.astype(str), " °C").astype(object), {}
    want, got = write_group(tmp_path / "g.zarr", 2, arrays), zarr_2_reads(tmp_path / "g.zarr")
    np.testing.assert_equal(got, want)
    assert all(got[name].dtype.kind == values.dtype.kind for name, values in want.items() if name != "text")


def test_zarr_2_reads_any_text_in_our_metadata(tmp_path):
    path, text = tmp_path / "g.zarr", "°C € 🌍"
    attributes = json.dumps({text: text}, ensure_ascii=False).encode()
    want = write_group(path, 2, {text: (NUMBERS.astype([("é", "i2")]), {"attributes": attributes})})
    on_store(path, "attr_set_string", b"", text.encode(), text.encode())
    np.testing.assert_equal(zarr_2_reads(path), want)
    assert all(file.read_bytes().isascii() for file in path.rglob(".z*"))
    for consolidated in False, True:
        group = zarr.open_group(path, use_consolidated=consolidated)
        assert dict(group.attrs) == dict(group[text].attrs) == {text: text}


@pytest.mark.parametrize("name", ["crc32c", "blosc", "zstd", "gzip"])
def test_codecs_given_as_bare_names_are_written_for_all_to_read(tmp_path, name):
    settings = {"chunk_shape": [1, 2], "codecs": ["bytes", name], "index_codecs": [{"name": "bytes"}, "crc32c"]}
    codecs = [{"name": "sharding_indexed", "configuration": settings}]
    write(tmp_path, NUMBERS, codecs_json=json.dumps(codecs).encode())
    np.testing.assert_array_equal(zarr.open_array(tmp_path)[:], NUMBERS)
    theirs = tensorstore.open({"driver": "zarr3", "kvstore": f"file://{tmp_path}"}).result()
    np.testing.assert_array_equal(theirs.read().result(), NUMBERS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("setter, value", [("double", c.c_double(3)), ("int", c.c_int64(3)), ("uint", c.c_uint64(3))])
def test_xarray_takes_our_fill_attribute_of_a_float_array(tmp_path, setter, value):
    zarr.create_group(tmp_path)
    write(tmp_path / "a", NUMBERS.astype("f4"), dims=(c.c_char_p * 32)(b"y", b"x"))
    on_store(tmp_path, f"attr_set_{setter}", b"a", b"_FillValue", value)
    got = xarray.open_zarr(tmp_path, consolidated=False, chunks=None).a.values
    np.testing.assert_array_equal(got, np.where(NUMBERS == 3, np.nan, NUMBERS))
