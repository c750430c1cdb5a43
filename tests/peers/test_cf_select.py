"""Rows selected by a coordinate, against xarray and plain comparisons."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr
from cf_binding import Coded, RefusedError, parse_time

pytestmark = pytest.mark.filterwarnings("ignore")
INCREASING = {"monotonic": "increasing"}


def coordinate(path, values, attributes, chunk=7):
    zarr.create_group(path).create_array("x", data=values, chunks=(chunk,), attributes=attributes)
    return Coded(path, "x")


@pytest.mark.parametrize("attributes", [{}, INCREASING])
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_dates_select_as_in_xarray(tmp_path, zarr_format, attributes):
    times = np.datetime64("2023-12-20", "ns") + np.arange(900) * np.timedelta64(100, "m")
    rows = xarray.Dataset({"row": ("time", np.arange(900)), "time": ("time", times, attributes, {"chunks": (50,)})})
    rows.to_zarr(tmp_path, zarr_format=zarr_format)
    coded, ends = (
        Coded(tmp_path, "time"),
        [None, "2023", "2024-01", "2024-01-04", "2024-01-04T01", "2024-01-09 03:20", "2025"],
    )
    for low in ends:
        for high in ends:
            got = coded.rows(low and parse_time(low)[0], high and parse_time(high)[1])
            assert got == rows.row.sel(time=slice(low, high)).values.tolist(), (low, high)


@pytest.mark.parametrize("attributes", [{}, INCREASING])
@pytest.mark.parametrize(
    "values",
    [
        np.arange(-100, 100, 2, dtype="i1"),
        np.arange(100) + 2**62,
        np.arange(100, dtype="u8") + (2**63 - 50),
        np.array([-(2**63), 0, 2**63 - 1]),
        np.arange(-50, 50) / 8,
        np.array([-np.inf, -0.0, np.inf]),
        np.zeros(0),
    ],
)
def test_numbers_are_compared_exactly(tmp_path, values, attributes):
    coded = coordinate(tmp_path, values, attributes)
    ends = [-1e30, -(2**63), -7.5, -6.5, 0, 0.0, 3, 2**62 + 31, 2**63 - 1, 2**63 + 11, 1e30, np.inf]
    for low in ends:
        for high in ends:
            want = [row for row, value in enumerate(values.tolist()) if low <= value <= high]
            assert coded.select(low, high) == ([(want[0], len(want))] if want else []), (low, high)


def test_a_bound_is_rounded_as_the_values_were(tmp_path):
    assert coordinate(tmp_path, (np.arange(10) / 10).astype("f4"), {}).rows(0.7, 0.8) == [7, 8]


def test_packed_coordinates_are_compared_unpacked(tmp_path):
    assert coordinate(tmp_path, np.arange(10, dtype="i2"), {"scale_factor": -0.5}).rows(-2, -1) == [2, 3, 4]


def test_each_run_of_a_clock_that_was_reset(tmp_path):
    values = np.concatenate([np.arange(20000), np.arange(50), [-1], np.arange(51, 90), np.arange(99, -1, -1)])
    coded = coordinate(tmp_path, values, {"_FillValue": -1}, chunk=1000)
    assert coded.select(40, 60) == [(40, 21), (20040, 10), (20051, 10), (20129, 21)]
    assert coded.select(None, 19999) == [(0, 20050), (20051, 139)]
    assert coded.select(40, 60, most=2) == [(40, 21), (20040, 10)]


def test_bisection_reads_few_chunks(tmp_path):
    coded = coordinate(tmp_path, np.arange(12800), INCREASING, chunk=100)
    for far in (1, 20, 55, 60, 70, 127):
        (tmp_path / f"x/c/{far}").write_bytes(b"damaged")
    assert coded.select(4000, 9000) == [(4000, 5001)]
    zarr.open_array(tmp_path / "x").attrs.clear()
    pytest.raises(RefusedError, Coded(tmp_path, "x").select, 4000, 9000)


def test_a_missing_value_does_not_mislead_bisection(tmp_path):
    coded = coordinate(tmp_path, np.where(np.arange(100) == 50, np.nan, np.arange(100)), INCREASING)
    assert coded.select(45, 90) == [(45, 5), (51, 40)]
    pytest.raises(RefusedError, coded.select, np.nan, 1)


def test_the_manuals_program(tmp_path):
    times = np.datetime64("2024-03-04", "ns") + np.arange(72) * np.timedelta64(1, "h")
    temp = ("time", 280 + np.arange(72) / 4, {}, {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -1})
    station = xarray.Dataset({"temp": temp, "time": times})
    station.to_zarr(tmp_path / "station.zarr")
    (tmp_path / "page.c").write_text(Path("docs/cf.md").read_text().split("```c\n")[1].split("```")[0])
    library = Path(os.environ.get("BUILD", "build"), "full.o")
    flags = [
        "-Wall",
        "-Werror",
        "-I.",
        "-Iports",
        "-DZARR_SINGLE_HEADER_IMPLEMENTED",
        "-lzstd",
        "-llz4",
        "-lz",
        "-ldeflate",
        "-pthread",
    ]
    subprocess.run(
        [os.environ.get("CC", "cc"), tmp_path / "page.c", library, *flags, "-o", tmp_path / "page"], check=True
    )
    printed = subprocess.run(["./page"], cwd=tmp_path, check=True, capture_output=True).stdout
    assert list(map(float, printed.split())) == station.temp.sel(time="2024-03-05").values.tolist()
