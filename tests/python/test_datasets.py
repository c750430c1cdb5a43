"""Datasets, with xarray as the judge."""

import datetime

import numpy as np
import pandas as pd
import pytest
import xarray
import zarrh
from zarrh import Variable

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::zarr.errors.UnstableSpecificationWarning")
TIMES = np.arange("2026-01-01T00", "2026-01-01T06", dtype="M8[h]").astype("M8[ns]")
VARIABLES = {
    "time": Variable("int64", units="minutes since 2026-01-01"),
    "wind": Variable("int16", missing=-1, attributes={"scale_factor": 0.5}),
    "profile": Variable("float32", shape=[2], dims=["height"], layout={"compressors": zarrh.codecs.ZstdCodec()}),
    "note": Variable(str, missing=""),
}


def rows(first, end):
    numbers = np.arange(first, end)
    wind, profile = np.where(numbers == 1, np.nan, numbers / 2), np.outer(numbers, [1, -1]).astype("f4")
    return {"time": TIMES[first:end], "wind": wind, "profile": profile, "note": [f"n{n}" for n in numbers]}


def assert_holds(location, expected):
    opened = xarray.open_zarr(**location, chunks=None)
    for name, values in expected.items():
        np.testing.assert_array_equal(opened[name].values, values)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_xarray_shows_what_was_appended(location, zarr_format):
    dataset = zarrh.create_dataset(**location, variables=VARIABLES, chunk_rows=2, zarr_format=zarr_format)
    assert dataset.append(rows(0, 3), attributes={"site": "pier"}) == 3
    again = zarrh.create_dataset(**location, variables=VARIABLES, if_exists="open")
    assert again.append({"time": datetime.datetime(2026, 1, 1, 3), "wind": 1.5, "profile": [3, -3], "note": "n3"}) == 4
    assert dataset.length == 3 and dataset.append(rows(4, 6), if_length=4) == 6
    assert_holds(location, rows(0, 6))
    assert again.refresh()["wind"][:].tolist() == [0, -1, 2, 3, 4, 5] and again.attrs["site"] == "pier"
    dataset.trim(2)
    assert_holds(location, {"time": TIMES, "wind": [np.nan] * 4 + [2, 2.5]})


def test_rows_are_added_to_what_xarray_wrote(tmp_path):
    whole = xarray.Dataset({"level": (("x", "time"), np.arange(12).reshape(2, 6) / 4), "depth": 3}, {"time": TIMES})
    packing = {"dtype": "int16", "scale_factor": 0.25, "add_offset": 10, "_FillValue": -999}
    whole.isel(time=slice(2)).to_zarr(tmp_path, encoding={"level": packing})
    dataset = zarrh.open_dataset(tmp_path)
    assert (dataset.dim, list(dataset)) == ("time", ["time", "level"])
    dataset.append({name: whole[name].isel(time=slice(2, None)) for name in dataset})
    xarray.testing.assert_equal(xarray.open_zarr(tmp_path), whole)


def test_tables_and_records_are_columns(tmp_path):
    dataset = zarrh.create_dataset(tmp_path, {"time": "M8[s]", "level": "f4"})
    dataset.append(pd.DataFrame({"level": [1, 2], "time": TIMES[:2]}))
    dataset.append(np.array([(TIMES[2], 3)], [("time", "M8[ms]"), ("level", "f8")]))
    assert_holds({"store": tmp_path}, {"time": TIMES[:3], "level": [1, 2, 3]})


def test_an_index_is_a_column_and_named_axes_are_put_in_order(tmp_path):
    table = zarrh.create_dataset(None, {"time": Variable("i8", units="nanoseconds since 1970-01-01"), "level": "f4"})
    table.append(pd.DataFrame({"level": [1, 2]}, pd.DatetimeIndex([5, 6], name="time")))
    table.append({"time": pd.Timestamp(7), "level": 3})
    assert table["time"][:].tolist() == [5, 6, 7]
    given = xarray.Dataset({"profile": (("height", "time"), [[1, 2], [3, 4]])}, {"time": TIMES[:2]})
    zarrh.create_dataset(tmp_path, {name: VARIABLES[name] for name in ("time", "profile")}).append(given)
    assert_holds({"store": tmp_path}, {"time": TIMES[:2], "profile": [[1, 3], [2, 4]]})


@pytest.mark.parametrize(
    ("counts", "message"),
    [([1.5, 2], "not whole"), ([1.5, np.nan], "not whole"), (pd.Series([2**53 + 1, None], dtype="Int64"), "rounded")],
)
def test_an_integer_variable_takes_only_exact_values(counts, message):
    with pytest.raises(ValueError, match=message):
        zarrh.create_dataset(None, {"n": "i4", "count": Variable("i8", missing=-1)}).append(
            {"n": [0, 1], "count": counts}
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wind": None}, "missing columns: wind"),
        ({"rain": [1, 2]}, "unknown columns: rain"),
        ({"wind": [1]}, "wind"),
        ({"wind": [1, 1e6]}, "wind"),
        ({"wind": np.ma.array([1.0, 2], mask=[0, 1])}, "wind: the mask"),
        ({"profile": np.zeros((4, 1))}, r"profile: shape \(4, 1\)"),
        ({"profile": np.zeros(4)}, r"profile: shape \(4,\)"),
        ({"time": TIMES[2:4] + np.timedelta64(1, "s")}, "time"),
        ({"time": TIMES[:2]}, "increas"),
    ],
)
def test_bad_rows_are_named_and_change_nothing(change, message, tmp_path):
    dataset = zarrh.create_dataset(tmp_path, VARIABLES, increasing=True)
    dataset.append(rows(0, 2))
    with pytest.raises(ValueError, match=message):
        dataset.append({name: values for name, values in (rows(2, 4) | change).items() if values is not None})
    with pytest.raises(TypeError, match="dataset"):
        dataset["wind"].append([1])
    assert_holds({"store": tmp_path}, rows(0, 2))
