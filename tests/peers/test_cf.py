"""Packed and missing numbers, against xarray."""

from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr
from cf_binding import Coded, RefusedError

pytestmark = pytest.mark.filterwarnings("ignore")
FERRET = Path("/usr/share/ferret-vis/data")
REALS = np.where(np.arange(700) % 9 == 0, np.nan, np.random.default_rng(1).uniform(0, 120, 700))


def stored_with(path, values, zarr_format=3, fill_value=None, **attributes):
    names = {"dimension_names": ["x"]} if zarr_format == 3 else {}
    attributes |= {} if zarr_format == 3 else {"_ARRAY_DIMENSIONS": ["x"]}
    group = zarr.create_group(path, zarr_format=zarr_format)
    group.create_array("v", data=values, attributes=attributes, fill_value=fill_value, **names)
    return Coded(path, "v")


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(
    ("values", "encoding"),
    [
        (REALS, {}),
        (REALS.astype("f2"), {}),
        (REALS.astype("f4"), {"_FillValue": -999.9}),
        (REALS.astype("f4"), {"missing_value": 1e20, "_FillValue": None}),
        (REALS, {"dtype": "i2", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -32768}),
        (REALS, {"dtype": "i4", "scale_factor": 1e-6, "_FillValue": -1}),
        (REALS, {"dtype": "u1", "add_offset": -3.0, "_FillValue": 255}),
        (REALS, {"dtype": "f4", "scale_factor": -2.5, "add_offset": 1.0, "_FillValue": 9999}),
        (REALS, {"dtype": "i1", "scale_factor": 0.5, "_Unsigned": "true", "_FillValue": -1}),
        (REALS.round() - 60, {"dtype": "u1", "_Unsigned": "false", "_FillValue": 127}),
        (REALS.round(), {"dtype": "i8", "missing_value": -7}),
        (np.arange(8) / 2, {"dtype": "i2", "scale_factor": 1.0}),
        (np.arange(8) % 3 == 0, {}),
    ],
)
def test_numbers_are_coded_as_by_xarray(tmp_path, values, encoding, zarr_format):
    xarray.Dataset({"v": ("x", values, {}, encoding | {"chunks": (300,)})}).to_zarr(tmp_path, zarr_format=zarr_format)
    coded, stored = Coded(tmp_path, "v"), zarr.open_array(tmp_path / "v")[:]
    np.testing.assert_array_equal(coded.read(), xarray.open_zarr(tmp_path).v.values)
    np.testing.assert_array_equal(coded.encode(values.astype("f8"), stored.dtype), stored)


@pytest.mark.parametrize(
    ("values", "settings"),
    [
        (np.array([1, -1, -2, 3], "i2"), {"missing_value": [-1, -2], "_FillValue": 3}),
        (np.array([1, 0, 2], "i1"), {"dtype": "bool"}),
        (np.array([1, -1, -128], "i1"), {"_Unsigned": "true"}),
        (np.array([1, 0, 5], "i2"), {"zarr_format": 2, "fill_value": 0, "_FillValue": 5}),
        (np.array([1, 0, -9], "f4"), {"zarr_format": 2, "_FillValue": -9.0}),
        (np.array([1, 0, 5], "i2"), {"fill_value": 5}),
        (np.array([1, 2], "u1"), {"missing_value": 1.5, "_FillValue": 258}),
        (np.array([1e20, -0.0], "f4"), {"missing_value": [1e20, 0]}),
        (np.array([1, 2], "i2"), {"scale_factor": [0.1], "add_offset": [7.0], "valid_range": [0, 1]}),
        (np.array([1, 2], "i2"), {"units": "seconds"}),
    ],
)
def test_other_writers_attributes(tmp_path, values, settings):
    decoded = stored_with(tmp_path, values, **settings).read()
    np.testing.assert_array_equal(decoded, xarray.open_zarr(tmp_path).v.values)


def test_a_mark_beyond_53_bits_marks_only_itself(tmp_path):
    coded = stored_with(tmp_path, np.array([2**64 - 1, 2**64 - 2], "u8"), _FillValue=2**64 - 2)
    np.testing.assert_array_equal(coded.read(), [2.0**64, np.nan])


@pytest.mark.parametrize(
    ("dtype", "attributes", "value", "words"),
    [
        ("i2", {"scale_factor": 0.01}, 327.68, "packs to a number beyond the range of int16"),
        ("i2", {"scale_factor": 0.01, "_FillValue": -32768}, -327.681, "_FillValue"),
        ("f4", {"add_offset": 1.0, "missing_value": 0}, 1, "_FillValue"),
        ("i1", {"_Unsigned": "true"}, -1, "uint8"),
        ("i8", {}, 2.0**63, "int64"),
        ("u8", {}, -1, "uint64"),
        ("i4", {}, np.inf, "int32"),
        ("i2", {}, 1.5, "not whole"),
        ("i2", {}, np.nan, "no _FillValue"),
        ("f4", {}, 1e40, "float32"),
        ("f8", {"scale_factor": 1e-300}, 1e300, "float64"),
        ("bool", {}, 2, "0 or 1"),
    ],
)
def test_what_would_not_read_back_is_refused(tmp_path, dtype, attributes, value, words):
    coded = stored_with(tmp_path, np.zeros(1, dtype), **attributes)
    with pytest.raises(RefusedError, match=f"^v: value 200 .*{words}"):
        coded.encode(np.array([0.0] * 200 + [value, 0.0]), dtype)


@pytest.mark.parametrize("attributes", [{"scale_factor": "big"}, {"add_offset": [1, 2]}, {"_FillValue": "?"}])
def test_attributes_that_make_no_sense_are_named(tmp_path, attributes):
    with pytest.raises(RefusedError, match=next(iter(attributes))):
        stored_with(tmp_path, np.zeros(1), **attributes)


@pytest.mark.parametrize(("dtype", "longest"), [("U3", "é€🌍"), ("S3", b"\xffab")])
def test_fixed_strings(tmp_path, dtype, longest):
    coded, text = stored_with(tmp_path, np.zeros(1, dtype)), longest.encode() if dtype == "U3" else longest
    assert coded.encode_text(text, dtype).tolist() == [longest]
    assert coded.encode_text(b"a", dtype).tobytes() == np.array(["a"], dtype).tobytes()
    for bad, words in [(text + b"x", "longer than the type's 3"), (b"a\0", "NUL")]:
        with pytest.raises(RefusedError, match=words):
            coded.encode_text(bad, dtype)
    for bad in [b"\xff", b"\xc3", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"] if dtype == "U3" else []:
        with pytest.raises(RefusedError, match="UTF-8"):
            coded.encode_text(bad, dtype)


@pytest.mark.parametrize(
    ("name", "zarr_format"),
    [
        ("monthly_navy_winds.cdf", 2),
        ("monthly_navy_winds.cdf", 3),
        ("levitus_climatology.cdf", 3),
        ("coads_climatology.cdf", 2),
        ("esku_heat_budget.cdf", 3),
        ("ocean_atlas_subset.nc", 2),
        ("etopo60.cdf", 3),
    ],
)
def test_ferret_datasets(tmp_path, name, zarr_format):
    """The climatologies count from the year 0, which the standard calendar lacks; xarray refuses those times too."""
    xarray.open_dataset(FERRET / name, decode_cf=False).to_zarr(tmp_path, zarr_format=zarr_format)
    has_year_0 = any("since 0000" in v.attrs.get("units", "") for _, v in zarr.open_group(tmp_path).arrays())
    original = xarray.open_dataset(FERRET / name, decode_times=not has_year_0)
    for key, variable in original.variables.items():
        coded = Coded(tmp_path, key, no_times=has_year_0)
        form = "M8[ns]" if variable.dtype.kind == "M" else "f8"
        values = variable.values.ravel().astype(form)
        np.testing.assert_array_equal(coded.read(form), values)
        stored = zarr.open_array(tmp_path / key)[...].ravel()
        np.testing.assert_array_equal(coded.encode(values, stored.dtype), stored)
        if "since 0000" in variable.attrs.get("units", ""):
            pytest.raises(ValueError, xarray.open_dataset, FERRET / name)
            pytest.raises(RefusedError, Coded, tmp_path, key).match("0000-01-01.*calendar lacks")
        if key in original.indexes:
            low, high = values[len(values) // 4], values[-2] - (values[-2] - values[-3]) / 2
            assert coded.rows(low, high) == list(range(len(values))[original.indexes[key].slice_indexer(low, high)])
