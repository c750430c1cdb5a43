"""The data types beyond v3's core, against zarr-python and tensorstore in both directions."""

import json

import ml_dtypes
import numpy as np
import pytest
import tensorstore as ts
import zarr
from binding import Array, Lengths, numpy_type

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

NESTED = [("id", "<u2"), ('é "x"', "<U2"), ("at", [("t", "<M8[ms]"), ("z", "<c8")]), ("ok", "?"), ("tag", "S3")]
BOTH_FORMATS = ["S1", "S300", "<U3", ">U3", "V5", "<M8[10s]", ">M8[D]", "<m8[us]", "<m8"]
ONLY_V2 = [[*NESTED[:2], *NESTED[3:]], [("a", ">i2"), ("b", "<f8"), ("c", [("d", ">U2"), ("e", ">c16")])]]
# In v2, zarr-python cannot compress a record that holds a time.
CASES = [(dtype, 3) for dtype in [*BOTH_FORMATS, NESTED]] + [(dtype, 2) for dtype in BOTH_FORMATS + ONLY_V2]
SHAPE, CHUNKS, PART = (5, 7), (2, 3), (slice(1, 4, 1), slice(2, 7, 2))


def random_values(rng, dtype, shape):
    values = np.zeros(shape, dtype)
    for name in dtype.names or ():
        values[name] = random_values(rng, dtype[name].base, shape + dtype[name].shape)
    if dtype.kind == "U":
        values[...] = rng.choice(["", "a", 'é"', "\\\n", "😀€"], shape)
    elif dtype.kind in "SV" and not dtype.names:
        values[...] = np.frombuffer(rng.bytes(values.nbytes), dtype).reshape(shape)
    elif not dtype.names:
        values[...] = rng.integers(-99, 99, shape).astype(dtype)
    return values


def same(ours, theirs):
    return ours.tobytes() == np.asarray(theirs).astype(ours.dtype).tobytes()


@pytest.mark.parametrize("maker", ["zarr.h", "zarr-python"])
@pytest.mark.parametrize("spelt, version", CASES, ids=str)
def test_zarr_python_agrees(tmp_path, spelt, version, maker):
    rng, dtype = np.random.default_rng(1), np.dtype(spelt)
    memory = numpy_type(dtype)
    fill = random_values(rng, memory, (2,))[1:]
    if maker == "zarr.h":
        desc = dict(shape=Lengths(*SHAPE), chunks=Lengths(*CHUNKS), format=version)
        Array(tmp_path, dtype, 2, desc | dict(fill=fill.tobytes(), fill_size=fill.nbytes))
    else:
        fill_value = fill.astype(dtype)[0]
        zarr.create_array(tmp_path, shape=SHAPE, chunks=CHUNKS, dtype=dtype, zarr_format=version, fill_value=fill_value)
    ours, theirs = Array(tmp_path, dtype, 2), zarr.open_array(tmp_path)
    assert numpy_type(theirs.dtype) == memory
    model = np.tile(fill, SHAPE)
    model[PART] = random_values(rng, memory, (3, 3))
    ours.write(PART, model[PART].copy())
    assert same(model, theirs[:])
    model[3:] = random_values(rng, memory, (2, 7))
    theirs[3:] = model[3:].astype(theirs.dtype)
    assert same(model, ours.read())


def test_a_record_in_a_big_endian_v3_chunk_swaps_each_field(tmp_path):
    dtype = np.dtype(NESTED)
    values = random_values(np.random.default_rng(2), dtype, (4,))
    Array(tmp_path, dtype, 1, dict(shape=Lengths(4), codec=1, big_endian=True)).write(None, values)
    assert (tmp_path / "c/0").read_bytes() == values.astype(dtype.newbyteorder(">")).tobytes()
    assert same(Array(tmp_path, dtype, 1).read(), values)


def test_a_field_may_be_an_array_in_v2(tmp_path):
    dtype = np.dtype([("n", "u1"), ("matrix", ">i2", (2, 3))])
    values = random_values(np.random.default_rng(3), numpy_type(dtype), (4,))
    Array(tmp_path, dtype, 1, dict(shape=Lengths(4), format=2)).write(None, values)
    assert json.loads((tmp_path / ".zarray").read_text())["dtype"] == [["n", "|u1"], ["matrix", ">i2", [2, 3]]]
    theirs = ts.open({"driver": "zarr", "kvstore": f"file://{tmp_path}", "field": "matrix"}).result()
    assert np.array_equal(theirs.read().result(), values["matrix"])
    theirs[1].write(values["matrix"][0]).result()
    values["matrix"][1] = values["matrix"][0]
    assert same(Array(tmp_path, dtype, 1).read(), values)


OLDER_SPELLINGS = [
    ("r16", [1, 2], "V2", b"\1\2"),
    ({"name": "structured", "configuration": {"fields": [["a", "int16"]]}}, "AQI=", "<i2", b"\1\2"),
    ({"name": "numpy.datetime64", "configuration": {"unit": "μs", "scale_factor": 1}}, "NaT", "i8", bytes(7) + b"\x80"),
    ("complex_float32", [1.0, "0x00000001"], "c8", b"\0\0\x80\x3f\1\0\0\0"),
]


@pytest.mark.parametrize("data_type, fill, dtype, want", OLDER_SPELLINGS, ids=str)
def test_other_spellings_open(tmp_path, data_type, fill, dtype, want):
    zarr.create_array(tmp_path, shape=(1,), dtype="u1")
    document = json.loads((tmp_path / "zarr.json").read_text()) | {"data_type": data_type, "fill_value": fill}
    (tmp_path / "zarr.json").write_text(json.dumps(document))
    assert Array(tmp_path, np.dtype(dtype), 1).read().tobytes() == want


FLOAT8 = ["e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz"]


@pytest.mark.parametrize("maker", ["zarr.h", "tensorstore"])
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("name", ["bfloat16", "int4", *(f"float8_{name}" for name in FLOAT8)])
def test_tensorstore_agrees(tmp_path, name, version, maker):
    dtype = np.dtype(getattr(ml_dtypes, name))
    memory = np.dtype("i1") if name == "int4" else dtype
    spec = {"driver": "zarr3" if version == 3 else "zarr", "kvstore": f"file://{tmp_path}"}
    model = np.full(8, -3, memory)
    if maker == "zarr.h":
        desc = dict(shape=Lengths(8), chunks=Lengths(3), format=version, fill_json=b"-3")
        Array(tmp_path, dtype, 1, desc)
    else:
        layout = ts.ChunkLayout(chunk_shape=[3])
        ts.open(spec, create=True, dtype=name, shape=[8], chunk_layout=layout, fill_value=-3).result()
    ours, theirs = Array(tmp_path, memory, 1), ts.open(spec).result()
    model[1:4] = [-8, 7, 0]
    ours.write((slice(1, 4, 1),), model[1:4])
    assert np.array_equal(theirs.read().result().astype("f8"), model.astype("f8"))
    model[3:5] = [-1, 2]
    theirs[3:5].write(model[3:5].astype(dtype)).result()
    assert ours.read().tobytes() == model.tobytes()


@pytest.mark.parametrize("name, bad", [("int4", 8), ("uint2", 4), ("float4_e2m1fn", 16)])
def test_a_value_with_too_many_bits_is_refused(tmp_path, name, bad):
    array = Array(tmp_path, np.dtype(getattr(ml_dtypes, name)), 1, dict(shape=Lengths(2), chunks=Lengths(1)))
    with pytest.raises(RuntimeError, match="more bits than its type"):
        array.write(None, np.array([1, bad], "u1"))
    assert array.stored() == []


@pytest.mark.parametrize(
    "first, other", [("<U3", "<U4"), ("<M8[s]", "<M8[ms]"), ([("a", "<i2")], [("b", "<i2")])], ids=str
)
def test_open_or_create_wants_the_whole_type(tmp_path, first, other):
    desc = dict(shape=Lengths(1), format=2, if_exists=1)
    Array(tmp_path, np.dtype(first), 1, desc)
    Array(tmp_path, np.dtype(first).newbyteorder(">"), 1, desc)
    with pytest.raises(RuntimeError, match="another size, unit or field"):
        Array(tmp_path, np.dtype(other), 1, desc)
