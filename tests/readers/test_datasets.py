"""Datasets that xarray and zarr.h take turns to write, and ours in other readers."""

import numpy as np
import pytest
import tensorstore
import xarray
import zarr
from dataset_binding import Dataset, variable_like
from readers import zarr_2_reads

both_formats = pytest.mark.parametrize("zarr_format", [2, 3])
pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")


def observations(first, count):
    step = np.arange(first, first + count)
    variables = {
        "temperature": (("time", "station"), np.add.outer(step, [0.5, 1.5, np.nan]).astype("f4")),
        "profile": (
            ("depth", "time", "station"),
            np.arange(2)[:, None, None] * 1000 + np.add.outer(step * 3, range(3)),
        ),
        "packed": ("time", np.where(step % 4 == 1, np.nan, 100 + step / 4)),
        "note": ("time", np.array([f"n\u00e9{'e' * (i % 3)}{i}" for i in step], object)),
        "code": ("time", np.array([f"c{i % 10}" for i in step], "U2")),
        "raining": ("time", step % 3 == 0),
        "lag": ("time", (step * 90).astype("m8[s]").astype("m8[ns]")),
        "height": ("station", [10.0, 20.0, 30.0]),
        "version": ((), 7),
    }
    coordinates = {
        "time": (np.datetime64("2026-01-01T00") + step).astype("M8[ns]"),
        "station": ["a", "bb", "ccc"],
        "cycle": ("time", step // 5),
        "site": "north",
    }
    return xarray.Dataset(variables, coordinates, {"title": "caf\u00e9"})


ENCODING = {
    "time": {"units": "hours since 2026-01-01", "chunks": (4,)},
    "packed": {"dtype": "i2", "scale_factor": 0.25, "add_offset": 100, "_FillValue": -999, "chunks": (3,)},
    "lag": {"units": "seconds"},
    "profile": {"chunks": (1, 4, 2)},
}


def stored_columns(rows, scratch, zarr_format):
    """As xarray itself encodes them."""
    rows.to_zarr(scratch, mode="w", zarr_format=zarr_format, encoding=ENCODING)
    return {name: zarr.open_array(scratch / name)[...] for name in rows.variables if "time" in rows[name].dims}


def expect_observations(path, count, **attributes):
    want = observations(0, count).assign_attrs(attributes)
    for consolidated in None, False:
        xarray.testing.assert_identical(xarray.open_zarr(path, chunks=None, consolidated=consolidated).load(), want)


@both_formats
@pytest.mark.parametrize("consolidated", [True, False])
def test_xarray_and_we_take_turns_on_its_dataset(tmp_path, zarr_format, consolidated):
    path, scratch = tmp_path / "data.zarr", tmp_path / "scratch.zarr"
    observations(0, 5).to_zarr(path, zarr_format=zarr_format, consolidated=consolidated, encoding=ENCODING)
    dataset = Dataset(path)
    assert dataset.commit(stored_columns(observations(5, 6), scratch, zarr_format)) == 5
    expect_observations(path, 11)
    observations(11, 2).to_zarr(path, append_dim="time", consolidated=consolidated)
    assert dataset.commit(stored_columns(observations(13, 1), scratch, zarr_format), {"n\u00e9xt": 14}) == 13
    expect_observations(path, 14, **{"n\u00e9xt": 14})


STEP = np.arange(10)
COLUMNS = {
    "time": np.datetime64("2026-01-01T00:00:00") + 60 * STEP,
    **{name: (STEP + 1).astype(name) for name in "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()},
    "tenth": (STEP / 4).astype("f4"),
    "word": np.array([f"w\u00f6rd{i}" for i in STEP], object),
    "seen": np.datetime64("2026-01-01T00:00:00.000") + STEP,
    "lag": STEP.astype("m8[s]"),
    "grid": np.arange(60.0).reshape(10, 2, 3),
}
MISSING = {name: 99 for name in COLUMNS if name[0] in "iu"} | {"tenth": -0.1, "word": "n/a"}
NEVER_MISSING = {
    "flag": STEP % 3 == 0,
    "count": STEP.astype("i4"),
    "text": np.array(["", "a"] * 5, object),
    "fixed": np.array(["", "\u00e9b"] * 5, "U2"),
    "wave": (STEP + 1j).astype("c8"),
}


def declare(path, zarr_format, columns):
    variables = [variable_like(name, values, MISSING.get(name)) for name, values in columns.items()]
    dataset = Dataset(path, variables, format=zarr_format, chunk_rows=4)
    dataset.commit({name: values[:7] for name, values in columns.items()})
    dataset.commit({name: values[7:] for name, values in columns.items()})
    return dataset


def open_quietly(path, recwarn):
    dataset = xarray.open_zarr(path, chunks=None).load()
    assert [str(warning.message) for warning in recwarn] == []
    return dataset


@both_formats
def test_every_declared_type_opens_in_xarray(tmp_path, zarr_format, recwarn):
    declare(tmp_path, zarr_format, COLUMNS | NEVER_MISSING)
    dataset = open_quietly(tmp_path, recwarn)
    assert dataset["grid"].dims == ("time", "of_2", "of_3") and list(dataset.coords) == ["time"]
    for name, values in (COLUMNS | NEVER_MISSING).items():
        np.testing.assert_array_equal(dataset[name].values, values, name)
    assert (dataset["flag"].dtype, dataset["count"].dtype) == (bool, "i4")


@both_formats
@pytest.mark.parametrize(("name", "missing"), [("flag", False), ("fixed", ""), ("wave", [0, 1])])
def test_a_missing_value_of_any_type_leaves_the_dataset_readable(tmp_path, zarr_format, name, missing, recwarn):
    values = NEVER_MISSING[name]
    Dataset(tmp_path, [variable_like(name, values, missing)], dim=b"time", format=zarr_format).commit({name: values})
    found = open_quietly(tmp_path, recwarn)[name]
    real = values != (1j if name == "wave" else missing)
    np.testing.assert_array_equal(found.values[real], values[real])
    assert name == "wave" or found[~real].isnull().all()


@both_formats
def test_trimmed_rows_are_missing_in_xarray(tmp_path, zarr_format, recwarn):
    declare(tmp_path, zarr_format, COLUMNS).trim(5)
    dataset = open_quietly(tmp_path, recwarn)
    assert dataset.attrs == {"first_kept_row": 5}
    np.testing.assert_array_equal(dataset["time"].values, COLUMNS["time"])
    for name in dataset.data_vars:
        assert dataset[name][:4].isnull().all(), name
        np.testing.assert_array_equal(dataset[name].sel(time=slice("2026-01-01T00:04", None)), COLUMNS[name][4:], name)


@both_formats
@pytest.mark.parametrize("name", NEVER_MISSING)
def test_trimming_refuses_what_xarray_would_take_for_data(tmp_path, zarr_format, name):
    with pytest.raises(RuntimeError, match=f"{name}: absent rows"):
        declare(tmp_path, zarr_format, {"time": STEP, name: NEVER_MISSING[name]}).trim(0)


@both_formats
def test_xarray_appends_to_a_declared_dataset_and_we_go_on(tmp_path, zarr_format):
    columns = {name: COLUMNS[name] for name in ("i2", "f4", "tenth", "grid")}
    columns = {"time": STEP} | columns | {"text": NEVER_MISSING["text"]}
    dataset = declare(tmp_path, zarr_format, columns)
    xarray.open_zarr(tmp_path, chunks=None).load().isel(time=slice(3)).to_zarr(tmp_path, append_dim="time")
    assert dataset.commit(columns) == 13
    found = xarray.open_zarr(tmp_path, chunks=None)
    for name, values in columns.items():
        np.testing.assert_array_equal(found[name].values, np.concatenate([values, values[:3], values]), name)


@both_formats
def test_other_readers_pass_over_the_commit_mark(tmp_path, zarr_format):
    path, columns = tmp_path / "data.zarr", {"time": STEP, "grid": COLUMNS["grid"]}
    declare(path, zarr_format, columns)
    document, driver = ("zarr.json", "zarr3") if zarr_format == 3 else (".zarray", "zarr")
    for name, values in columns.items():
        assert b"\t" in (path / name / document).read_bytes().rpartition(b"}")[2]
        spec = {"driver": driver, "kvstore": f"file://{path / name}"}
        np.testing.assert_array_equal(tensorstore.open(spec).result().read().result(), values)
    if zarr_format == 2:
        np.testing.assert_equal(zarr_2_reads(path), columns)
        np.testing.assert_equal(zarr_2_reads(path, "own"), columns)
