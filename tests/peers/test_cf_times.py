"""Times, against xarray, cftime, pandas and Python's integers."""

import cftime
import numpy as np
import pandas
import pytest
import xarray
import zarr
from cf_binding import TIME, Coded, RefusedError, format_time, parse_time
from test_cf import stored_with

pytestmark = pytest.mark.filterwarnings("ignore")
HOURS = np.datetime64("2024-02-28", "ns") + np.arange(300) * np.timedelta64(6, "h")
WITH_GAP = np.where(np.arange(300) == 150, np.datetime64("NaT", "ns"), HOURS)


def as_text(coded, calendar="standard"):
    return [format_time(time, calendar) for time in coded.read(TIME)]


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(
    ("values", "encoding"),
    [
        (HOURS, {}),
        (WITH_GAP, {}),
        (HOURS + np.arange(300), {"units": "nanoseconds since 1970-01-01"}),
        (
            np.array(["2000-01-01", "2262-04-11T23:47:16.854775807"], "M8[ns]"),
            {"units": "nanoseconds since 1970-01-01"},
        ),
        (HOURS, {"units": "milliseconds since 2030-01-01 00:00:00.5"}),
        (WITH_GAP, {"units": "hours since 1900-01-01", "dtype": "i4", "_FillValue": -1, "calendar": "gregorian"}),
        (WITH_GAP, {"units": "days since 2000-01-01", "dtype": "f4"}),
        (HOURS, {"units": "minutes since 2024-01-01T00:00:00+05:30", "dtype": "u4"}),
        (HOURS, {"units": "days since 2024-01-01", "dtype": "i2", "scale_factor": 0.25, "_FillValue": -1}),
        (WITH_GAP - HOURS[9], {}),
    ],
)
def test_times_are_coded_as_by_xarray(tmp_path, values, encoding, zarr_format):
    xarray.Dataset({"v": ("x", values, {}, encoding)}).to_zarr(tmp_path, zarr_format=zarr_format)
    coded, stored = Coded(tmp_path, "v"), zarr.open_array(tmp_path / "v")[:]
    np.testing.assert_array_equal(coded.read(values.dtype), xarray.open_zarr(tmp_path).v.values)
    for given in (values, coded.read(TIME)):
        np.testing.assert_array_equal(coded.encode(given, stored.dtype), stored)
    seconds = np.where(np.isnat(values), np.nan, values.astype("i8") / 1e9)
    np.testing.assert_allclose(coded.read(), seconds, rtol=1e-15)


@pytest.mark.parametrize(
    "units",
    [
        "days since 1-1-1",
        "days since 0001-01-01 00:00:0.0",
        "hour since 1582-10-04 12:00",
        "d since 1500-02-29",
        "days since -4713-01-01 12:00:00",
        "Seconds since 1992-10-8 15:15:42.5 -06:00",
        "min since 1970-01-01T00:00:00Z",
        "hrs since 1970-01-01 00:00:00 UTC",
        "msecs since 2000-01-01 00:00:00 +0130",
    ],
)
def test_the_standard_calendar_is_cftimes(tmp_path, units):
    counts = np.concatenate([[0, 725738], np.random.default_rng(2).integers(-800_000, 3_000_000, 500)])
    coded = stored_with(tmp_path, counts, units=units)
    want = [date.isoformat(timespec="microseconds") for date in cftime.num2date(counts, units, "standard")]
    assert [
        (text + "." * ("." not in text)).ljust(len(w), "0") for text, w in zip(as_text(coded), want, strict=True)
    ] == want
    assert coded.encode(np.array([parse_time(text, "standard")[0] for text in want]), "i8").tolist() == counts.tolist()


@pytest.mark.parametrize(
    ("units", "count", "want"),
    [
        ("days since 1-1-1", 725738, "1988-01-01T00:00:00"),
        ("hours since 1900-01-01 00:00:00 0:00", 1, "1900-01-01T01:00:00"),
        ("hours since 1900-01-01 00:00:00 6:00", 7, "1900-01-01T01:00:00"),
        ("hours since 1900-01-01 0:0:0 -6", 1, "1900-01-01T07:00:00"),
        ("nanoseconds since 1700-01-01", 2**63 - 1, "1992-04-11T23:47:16.854775807"),
    ],
)
def test_epochs(tmp_path, units, count, want):
    assert as_text(stored_with(tmp_path, np.array([count]), units=units)) == [want]


def test_every_proleptic_day_is_numpys():
    days = np.concatenate([np.arange(-719600, -719400), np.arange(-26000, -25000), np.arange(-(10**7), 10**7, 9973)])
    for day, text in zip(days.tolist(), np.datetime_as_string(days.astype("M8[D]"), "s"), strict=True):
        text = "-" + text[1:].zfill(19) if text[0] == "-" else text
        assert (format_time((day * 86400, 0)), parse_time(text)[0]["seconds"]) == (text, day * 86400)


@pytest.mark.parametrize(("dtype", "start"), [("f8", 0), ("f8", 45000), ("f4", 0)])
@pytest.mark.parametrize("computed", [lambda hours: hours / 24, lambda hours: hours * (1 / 24)])
def test_float_times_are_what_they_stand_for(tmp_path, dtype, start, computed):
    hours = start * 24 + np.arange(-200, 200)
    coded = stored_with(tmp_path, computed(hours).astype(dtype), units="days since 1900-01-01")
    want = np.datetime64("1900-01-01", "ns") + hours * np.timedelta64(1, "h")
    np.testing.assert_array_equal(coded.read("M8[ns]"), want)
    gap = np.timedelta64(50, "ms") if dtype == "f4" else np.timedelta64(1, "us")
    assert abs(xarray.open_zarr(tmp_path).v.values - want).max() <= gap
    np.testing.assert_array_equal(coded.encode(want, dtype), (hours / 24).astype(dtype))
    assert all(coded.rows(time, time) == [row] for row, time in list(enumerate(want))[::7])


def test_float_times_keep_their_fractions(tmp_path):
    coded = stored_with(tmp_path, np.array([1700000000.123456, 0.123456789, -0.001]), units="s since 1970-01-01")
    assert as_text(coded) == ["2023-11-14T22:13:20.123456", "1970-01-01T00:00:00.123456789", "1969-12-31T23:59:59.999"]


@pytest.mark.parametrize(
    ("dtype", "attributes", "time", "words"),
    [
        ("i8", {"units": "days since 2024-01-01"}, "2024-01-02T06:00", "no whole .* days since 2024-01-01"),
        ("i8", {"units": "ms since 2024-01-01"}, "2024-01-02T00:00:00.0001", "no whole"),
        ("i8", {"units": "ns since 1970-01-01"}, "2300-01-01", "64-bit"),
        ("i4", {"units": "seconds since 1970-01-01"}, "2040-01-01", "int32"),
        ("u8", {"units": "seconds since 1970-01-01"}, "1969-01-01", "uint64"),
        ("f4", {"units": "seconds since 1970-01-01"}, "2024-01-01T00:00:01", "rounded"),
        ("i2", {"units": "days since 2024-01-01", "scale_factor": 0.5}, "2024-01-01T06:00", "rounded"),
        ("i4", {"units": "days since 2024-01-01", "_FillValue": -1}, "2023-12-31", "_FillValue"),
    ],
)
def test_a_time_is_never_rounded(tmp_path, dtype, attributes, time, words):
    with pytest.raises(RefusedError, match=words):
        stored_with(tmp_path, np.zeros(1, dtype), **attributes).encode(parse_time(time)[:1], dtype)


@pytest.mark.parametrize(
    ("attributes", "words"),
    [({"calendar": name}, name) for name in ["noleap", "360_day", "julian", "all_leap"]]
    + [
        ({"units": units}, units)
        for units in ["months since 2000-01-01", "days since 2001-02-29", "days since 1582-10-10"]
    ],
)
def test_other_calendars_and_units_are_refused_by_name(tmp_path, attributes, words):
    with pytest.raises(RefusedError, match=words):
        stored_with(tmp_path, np.array([3]), **{"units": "days since 2000-01-01"} | attributes)
    assert Coded(tmp_path, "v", no_times=True).read() == [3]


@pytest.mark.parametrize("count", [np.int64(10**6), np.int64(2**62), np.uint64(2**63), 1e300, np.inf])
def test_a_time_beyond_nanoseconds_is_refused(tmp_path, count):
    with pytest.raises(RefusedError, match="value 1 is too"):
        stored_with(tmp_path, np.array([0, count], type(count)), units="days since 2000-01-01").read("M8[ns]")


@pytest.mark.parametrize("dtype", ["M8[W]", "M8[D]", "M8[m]", "M8[10ms]", "M8[1500ms]", "M8[ns]", "m8[h]"])
def test_numpys_own_times(tmp_path, dtype):
    values = np.array([0, -7, 9000, -(2**63)]).view(dtype)
    coded, want = stored_with(tmp_path, values), values.astype(dtype[:2] + "[ns]")
    np.testing.assert_array_equal(coded.read(want.dtype), want)
    np.testing.assert_array_equal(coded.encode(want, dtype), values)


def test_bounds_have_the_units_of_their_time(tmp_path):
    ends = np.stack([HOURS[:-1], HOURS[1:]], axis=1)
    time = ("time", HOURS[1:], {"bounds": "ends"}, {"units": "hours since 2000-01-01", "calendar": "standard"})
    xarray.Dataset({"ends": (("time", "two"), ends, {}, time[3]), "time": time}).to_zarr(tmp_path, group="g")
    zarr.open_array(tmp_path / "g/ends").attrs.clear()  # As netCDF files have it.
    np.testing.assert_array_equal(Coded(tmp_path, "g/ends").read("M8[ns]"), ends.ravel())


@pytest.mark.parametrize(
    "text",
    ["2024", "2024-02", "2023-12", "2024-02-29", "20240229", "2024-3-5 6:07", "2024-03-05T06", "2024-03-05 06:07:08"]
    + ["2024-03-05T06:07:08.123", "2024-03-05T06:07:08.123456", "2024-03-05T06:07:08.123456789"],
)
def test_a_date_names_a_period(text):
    period = pandas.Period(text)
    want = [period.start_time.value, (period + 1).start_time.value - 1]
    assert [int(s) * 10**9 + int(ns) for s, ns in parse_time(text)] == want


@pytest.mark.parametrize("text", ["2024-03-05T06:07:08Z", "2024-03-05 06:07+01:30", "20240305T060708-0800"])
def test_zones(text):
    assert parse_time(text)[0]["seconds"] == pandas.Timestamp(text).timestamp()


@pytest.mark.parametrize(
    "text",
    ["", "x", "24-03-05", "05-03-2024", "2024-13-01", "2024-00-10", "2023-02-29", "2024-03-05T", "2024-03-05T25:00"]
    + ["2024-03-05T06:60", "2024-03-05 06:00 PM", "2024-03-05 06:00 CET", "2024-03-05 06:00 1", "2024-03-05-06"]
    + ["2024-03-05T06:00:00.0000000001", "9" * 30 + "-01-01", "1700000000"],
)
def test_other_text_is_no_date(text):
    pytest.raises(RefusedError, parse_time, text)
