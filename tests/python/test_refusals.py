"""What cannot be stored as it was meant is refused by name, and changes nothing."""

import datetime
import errno
import pickle
import tracemalloc

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import zarr
import zarrh
from zarrh import errors

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("f4", np.array([0.1, 2.5])),
        ("i2", np.array([-1.9, 32767.9])),
        ("u8", [2**64 - 1, 0]),
        ("i8", [2**62 + 1, 1.0]),
        ("?", np.array([0, 7])),
        ("c8", [1, 2.5]),
        ("M8[s]", ["2024-01-02T03:04:05", "NaT"]),
        ("M8[D]", np.array(["2024-01-02T03", "1960-01-01T05"], "M8[h]")),
        ("U5", [12, 3.5]),
        ("U2,M8[D],u1", [("ab", "2024-01-02", 255), ("c", datetime.date(1960, 1, 1), 1.5)]),
        ("M8[ns],i1", [(5, 1), (2**62, 2)]),
        ("m8[s]", [datetime.timedelta(1), None]),
    ],
)
def test_values_are_cast_as_numpy_does(dtype, values, tmp_path):
    expected = np.zeros(2, dtype)
    expected[:] = values
    array = zarrh.create_array(tmp_path, shape=2, dtype=dtype)
    array[:] = values
    array.append(values)
    np.testing.assert_array_equal(zarr.open_array(tmp_path)[:], np.tile(expected, 2), strict=True)


@pytest.mark.parametrize(
    ("dtype", "values", "error", "message"),
    [
        ("i1", np.array([1, 300]), OverflowError, "300 does not fit int8"),
        ("u1", [1, -1], OverflowError, "-1 does not fit uint8"),
        ("i8", np.array([0, 2**63], "u8"), OverflowError, "does not fit int64"),
        ("i8", np.array([0, 2.0**63]), OverflowError, "does not fit int64"),
        ("i4", [1, 2**80], OverflowError, "does not fit int32"),
        ("u1", np.array([np.int64(-1), 1], object), OverflowError, "-1 does not fit uint8"),
        ("i1", np.array([1, 256], ml_dtypes.bfloat16), OverflowError, "256.0 does not fit int8"),
        ("V2", [b"a", b"abc"], OverflowError, "3 bytes"),
        ("M8[ns]", ["2000-01-01", "3000-01-01"], OverflowError, "range|verflow"),
        ("M8[ns]", [datetime.datetime(3000, 1, 1)] * 2, OverflowError, "range|verflow"),
        ("U2,i1", [("a", 1), ("abc", 2)], OverflowError, "field f0: text of length 3"),
        ("i4,i1", np.array([1, 300]), OverflowError, "field f1: 300"),
        ("f4", [np.ma.array(1, mask=True), 2], ValueError, "mask"),
        (str, ["a", np.nan], TypeError, "str"),
        ("i4", np.array([1, np.nan]), ValueError, "nan does not fit"),
        ("f8", [1, 2j], ValueError, "imaginary"),
        ("f8", ["1", "x"], ValueError, "could not convert"),
        ("U2", ["a", "abc"], ValueError, "length 3"),
        ("i8", np.array([1, 2], "M8[s]"), TypeError, "unit"),
        ("M8[ns]", np.array(["2000", "3000"], "M8[s]"), OverflowError, "range|verflow"),
        ("f4", np.ma.array([1, 2], mask=[0, 1]), ValueError, "mask"),
        ("f4", np.zeros(3).reshape(1, 3), ValueError, r"\(1, 3\)"),
        (str, np.array(["a", None]), TypeError, "str"),
        (str, ["a", "\ud800"], (ValueError, TypeError), "surrogate|nicode"),
        (bytes, [b"a", "b"], TypeError, "bytes"),
        ("i1,f4", np.array([(1, 2), (300, 2)], "i4,f8"), OverflowError, "field f0: 300"),
    ],
)
def test_a_value_that_would_be_garbled_is_refused(dtype, values, error, message, tmp_path):
    array = zarrh.create_array(tmp_path, shape=2, chunks=1, dtype=dtype)
    before = files(tmp_path)
    for action in (array.append, lambda v: array.__setitem__(..., v), lambda v: array.oindex.__setitem__([1, 0], v)):
        with pytest.raises(error, match=message):
            action(values)
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (-1,)}, "negative"),
        ({"shape": (1,) * 33}, "33 axes"),
        ({"shape": (4, 4), "chunks": (2,)}, "chunks has 1 axes"),
        ({"shape": 4, "chunks": 0}, "length of 0"),
        ({"shape": 4, "chunks": 3, "shards": 4}, "divide"),
        ({"shape": 4, "dimension_names": ["a", "b"]}, "dimension_names"),
        ({"shape": 4, "dtype": object}, "ambiguous"),
        ({"shape": 4, "dtype": "u1", "fill_value": 256}, "fill_value: 256"),
        ({"shape": 4, "compressors": {"name": "nothing"}}, "nothing"),
        ({"shape": 4, "attributes": {"a": float("nan")}}, "NaN"),
        ({"shape": 4, "attributes": {"a": {1}}}, "set"),
        ({"shape": 4, "chunk": 2}, "chunk"),
        ({"shape": 4, "zarr_format": 4}, "2 or 3"),
        ({"shape": 4, "name": "../up"}, r"\.\."),
        ({"shape": 4, "data": [1, 2]}, "shape"),
        ({"dtype": "i1", "data": [1, 200]}, "200"),
        ({"data": np.ma.array([1, 2], mask=[0, 1])}, "mask"),
        ({"shape": 4, "storage_options": {"anon": True}}, "URL"),
        ({}, "shape or data"),
    ],
)
def test_a_bad_description_replaces_nothing(options, message, tmp_path):
    zarrh.create_array(tmp_path, data=[1, 2, 3])
    before = files(tmp_path)
    with pytest.raises((ValueError, TypeError, NotImplementedError), match=message):
        zarrh.create_array(tmp_path, overwrite=True, **options)
    assert files(tmp_path) == before


def test_the_times_of_pandas_keep_their_nanoseconds():
    for kind, time in (("M8[ns]", pd.Timestamp(7)), ("m8[ns]", pd.Timedelta(7))):
        np.testing.assert_array_equal(zarrh.array([pd.NaT, time], dtype=kind)[:], np.array([None, 7], kind))


def test_one_long_text_does_not_make_the_others_long():
    tracemalloc.start()
    array = zarrh.array(["x" * 50_000] + ["y"] * 1000, dtype=str)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7 and len(array[0]) == 50_000


def test_overwriting_and_deleting_spare_other_files(tmp_path):
    root = zarrh.open_group(tmp_path)
    root["a"] = [1, 2]
    for path in (tmp_path / "thesis.txt", tmp_path / "a/notes.txt"):
        path.write_text("mine")
    del root["a"]
    zarrh.open_group(tmp_path, mode="w")
    zarrh.create_array(tmp_path, shape=1, overwrite=True)
    assert sorted(path.name for path in files(tmp_path)) == ["notes.txt", "thesis.txt", "zarr.json"]


def test_an_exception_names_the_store_and_the_key_and_pickles(tmp_path):
    array = zarrh.create_array(tmp_path, name="a", data=np.arange(4), chunks=2)
    (tmp_path / "a/c/1").write_bytes(b"garbage")
    with pytest.raises(OSError, match=f"^{tmp_path}: a/c/1: ") as raised:
        array[:]
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), copy.status) == (errors.CorruptError, str(raised.value), "ZARR_ERR_CORRUPT")
    with pytest.raises(errors.LengthConditionError):
        array.append([1], if_length=3)
    zarrh.create_array(tmp_path, name="a", data=np.arange(4.0), overwrite=True)
    with pytest.raises(errors.StaleError):
        array[0]
    assert errors._from_status("ZARR_ERR_NO_SPACE", "", "").errno == errno.ENOSPC


def test_an_index_that_numpy_and_zarr_python_read_differently_is_refused():
    array = zarrh.array(np.zeros((2, 3, 4)))
    assert np.zeros((2, 3, 4))[0, :, [1, 2]].shape != zarr.array(np.zeros((2, 3, 4)))[0, :, [1, 2]].shape
    with pytest.raises(IndexError, match="oindex"):
        array[0, :, [1, 2]]


def test_a_read_only_handle_of_a_writable_store_changes_nothing(tmp_path):
    store = zarrh.storage.LocalStore(tmp_path)
    zarrh.create_array(store, name="a", data=[1])
    before, root = files(tmp_path), zarrh.open_group(store, mode="r")
    array = root["a"]
    actions = [lambda: array.append([1]), lambda: array.resize(5), lambda: array.attrs.update(a=1), array.attrs.clear]
    for action in [
        *actions,
        lambda: array.__setitem__(0, 2),
        lambda: root.__delitem__("a"),
        lambda: root.create_group("b"),
    ]:
        with pytest.raises(PermissionError):
            action()
    assert files(tmp_path) == before
