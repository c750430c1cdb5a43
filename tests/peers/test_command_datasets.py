"""The command's dataset forms, with xarray on the other side."""

import csv
import io
import json
import shutil
import subprocess

import numpy as np
import pandas
import pytest
import xarray
import zarr
from conftest import PROGRAM, shown_on_a_terminal
from test_command import snapshot

pytestmark = pytest.mark.filterwarnings("ignore")
UNITS = "time=seconds since 2024-01-01"
TIMES = np.datetime64("2024-01-30", "ns") + np.arange(20) * np.timedelta64(6, "h")


def rows_of(printed):
    return list(csv.reader(io.StringIO(printed.decode(), newline="")))


def log(path, command, *options, rows=10):
    command("create", path, "--columns", "time:int64,temp:float32", "--units", UNITS, "--chunks", 4, *options)
    command("append", path, "--csv", stdin=("time,temp\n" + "".join(f"{i},{i}.5\n" for i in range(rows))).encode())


def station(times=TIMES):
    """What xarray makes of a dataset: packed, masked and unsigned numbers, strings, and rows on a later axis."""
    n = np.arange(len(times))
    packed = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -32768}
    return xarray.Dataset(
        {
            "temp": ("time", np.where(n % 7 == 3, np.nan, 270 + n / 3), {}, packed),
            "level": ("time", n * 12.0, {}, {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1}),
            "count": ("time", 2**62 + n),
            "wet": ("time", n % 3 == 0),
            "code": ("time", np.array([f"é{i}" for i in n], "U3")),
            "note": (("depth", "time"), np.array([[f'a,"{i}"\n' for i in n], ["=1"] * len(n)], object)),
            "wind": (("depth", "time", "axis"), np.arange(2 * len(n) * 3, dtype="f4").reshape(2, -1, 3) / 10),
            "seen": (
                "time",
                np.where(n == 2, np.datetime64("NaT", "ns"), times + n),
                {},
                {"units": "nanoseconds since 1970-01-01"},
            ),
            "height": 12.5,
        },
        {"time": ("time", times, {}, {"units": "hours since 2024-01-01"}), "depth": [1, 2]},
    )


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_declared_dataset_opens_in_xarray(command, tmp_path, zarr_format):
    columns = "time:int64,temp:float32,rain:int16,wind:2*f4,site:string"
    options = [
        "--units",
        f"{UNITS},rain=mm, per hour",
        "--units",
        "temp=K",
        "--fill",
        "rain=-1",
        "--fill",
        "temp=-999.9",
    ]
    options += ["--chunks", 2, "--codec", "zstd", "--format", zarr_format, "--increasing"]
    command("create", tmp_path, "--columns", columns, *options)
    assert xarray.open_zarr(tmp_path).sizes["time"] == 0
    text = b"site,wind[1],rain,time,wind[0],temp\nOslo,2,0,2024-01-01T01:00:00+01:00,1,280.5\n"
    text += b",4,,60,3,\nx,,7,2024-02-01,5,0\n"
    command("append", tmp_path, "--csv", "--at", 0, stdin=text)
    command("create", tmp_path, "--columns", columns, *options, "--if-missing")
    command("create", tmp_path, "--columns", columns, *options, status=1)
    got = xarray.open_zarr(tmp_path)
    np.testing.assert_array_equal(got.time, np.array(["2024-01-01", "2024-01-01T00:01", "2024-02-01"], "M8[ns]"))
    np.testing.assert_array_equal(got.temp, [280.5, np.nan, 0])
    np.testing.assert_array_equal(got.rain, [0, np.nan, 7])
    np.testing.assert_array_equal(got.wind, [[1, 2], [3, 4], [5, np.nan]])
    assert got.site.values.tolist() == ["Oslo", "", "x"] and (got.temp.units, got.rain.units) == ("K", "mm, per hour")
    rain = zarr.open_array(tmp_path / "rain")
    assert (rain.chunks, rain.metadata.zarr_format, "zstd" in str(rain.compressors).lower()) == (
        (2,),
        zarr_format,
        True,
    )
    assert command("tail", tmp_path, "--rows", 1) == b"time,temp,rain,wind[0],wind[1],site\n2678400,0,7,5,NaN,x\n"
    summary = "a dataset of 3 rows along time, increasing, from 2024-01-01T00:00:00 to 2024-02-01T00:00:00"
    assert command("info", tmp_path).decode().splitlines()[-1] == summary
    assert json.loads(command("info", tmp_path, "--json"))["dataset"]["length"] == 3


@pytest.mark.parametrize(
    ("status", "options", "words"),
    [
        (2, ["--columns", "int64"], "needs a type"),
        (2, ["--columns", "t:int64,x:real"], 'column "x"'),
        (2, ["--columns", "t:int64", "--units", "x=K"], "x=K"),
        (2, ["--columns", "t:int64", "--units", "t=K,x=K"], "x=K"),
        (2, ["--columns", "t:int64", "--fill", "t=1", "--fill", "t=2"], "twice"),
        (2, ["--columns", "t:int64", "--shape", "3"], "--shape"),
        (2, ["--shape", "3", "--dtype", "u1", "--units", "t=K"], "--columns"),
        (1, ["--columns", "t:int64,t:f4"], "t"),
        (1, ["--columns", "t:int64,x:uint8", "--fill", "x=-1"], "x"),
        (1, ["--columns", "t:int64,x:f4", "--fill", "x=none"], "x"),
        (1, ["--columns", "t:int64", "--units", "t=months since 2024-01-01"], "months"),
        (1, ["--columns", "t:int64", "--units", "t=seconds since boot"], "a date"),
    ],
)
def test_a_bad_declaration_makes_nothing(command, tmp_path, status, options, words):
    assert words in command("create", tmp_path / "d", *options, status=status)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_decoded_rows_are_xarrays(command, tmp_path, zarr_format):
    station().to_zarr(tmp_path, zarr_format=zarr_format)
    for low, high in [
        (None, None),
        ("2024-01-31", "2024-02-01"),
        ("2024-02", None),
        (None, "2024-01-30T12"),
        ("2025-01", None),
    ]:
        bounds = ["--from", low] * bool(low) + ["--to", high] * bool(high)
        printed = io.BytesIO(command("cat", tmp_path, "--csv", "--decode", *bounds))
        got, want = (
            pandas.read_csv(printed, float_precision="round_trip"),
            xarray.open_zarr(tmp_path).sel(time=slice(low, high)),
        )
        assert got.columns[0] == "time" and "height" not in got
        for name in ("time", "seen"):
            np.testing.assert_array_equal(got[name].to_numpy("M8[ns]"), want[name])
        for name in ("temp", "level", "count", "wet", "code"):
            np.testing.assert_array_equal(got[name].to_numpy(want[name].dtype), want[name])
        assert got["note[0]"].tolist() == want.note[0].values.tolist()
        np.testing.assert_array_equal(got["wind[1][2]"].to_numpy("f4"), want.wind[1, :, 2])
    assert [row[0] for row in rows_of(command("cat", tmp_path, "--csv", "--stored", "--from", 700, "--to", 714.5))] == [
        "time",
        "702",
        "708",
        "714",
    ]
    assert rows_of(command("tail", tmp_path, "--stored", "--rows", 2)) == rows_of(
        command("cat", tmp_path, "--csv", "--stored", "--region", "-2:")
    )


@pytest.mark.parametrize(("printing", "appending"), [(["--decode"], []), (["--stored"], ["--stored"])])
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_what_is_printed_appends_back(command, tmp_path, zarr_format, printing, appending):
    station().to_zarr(tmp_path / "all", zarr_format=zarr_format)
    station().isel(time=[0]).to_zarr(tmp_path / "grown", zarr_format=zarr_format)
    printed = command("cat", tmp_path / "all", "--csv", "--region", "1:", *printing)
    command("append", tmp_path / "grown", "--csv", "--dim", "time", *appending, stdin=printed)
    for decoded in (True, False):
        xarray.testing.assert_equal(
            *(xarray.open_zarr(tmp_path / name, decode_cf=decoded) for name in ("all", "grown"))
        )


@pytest.mark.parametrize(
    ("verb", "node", "options", "named"),
    [
        ("cat", "", ["--csv"], "p and 1 more"),
        ("cat", "", ["--csv", "--from", "0"], "p and 1 more"),
        ("tail", "", [], "p and 1 more"),
        ("cat", "p", ["--csv"], "the array"),
        ("tail", "q", ["--csv"], "the array"),
    ],
)
def test_packed_numbers_never_enter_a_pipe_in_silence(command, tmp_path, verb, node, options, named):
    """These would fit their type if they were packed again, so that append cannot refuse them."""
    scaled, shifted = ({"dtype": "i2", "_FillValue": -1, name: 0.5} for name in ("scale_factor", "add_offset"))
    variables = {"p": ("t", [1.5, 2.5], {}, scaled), "q": ("t", [1.5, 2.5], {}, shifted)}
    xarray.Dataset(variables, {"t": [0, 1]}).to_zarr(tmp_path)
    piped = subprocess.run([PROGRAM, verb, tmp_path / node, *options], capture_output=True, check=True)
    assert piped.stdout == {"": b"t,p,q\n0,3,1\n1,5,2\n", "p": b"3\n5\n", "q": b"1\n2\n"}[node]
    (warning,) = piped.stderr.decode().splitlines()
    assert f"warning: the numbers of {named} are" in warning and "--decode" in warning and "--stored" in warning
    assert command(verb, tmp_path / node, *options, "--stored") == piped.stdout
    assert "exclude" in command(verb, tmp_path / node, *options, "--stored", "--decode", status=2)


@pytest.mark.parametrize("verb", ["cat", "tail", "write", "append"])
def test_stored_is_only_for_csv(command, tmp_path, verb):
    zarr.create_array(tmp_path, shape=(1,), dtype="u1")
    assert "--stored needs --csv" in command(verb, tmp_path, "--stored", stdin=b"\1", status=2)


def test_whole_physical_values_are_packed(command, tmp_path):
    """They are also the very numbers that are stored already."""
    packed = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}
    xarray.Dataset({"p": ("t", [1.5, 2.5], {}, packed)}, {"t": [0, 1]}).to_zarr(tmp_path)
    command("append", tmp_path, "--csv", stdin=b"t,p\n2,3\n3,5\n")
    assert xarray.open_zarr(tmp_path).p.values.tolist() == [1.5, 2.5, 3, 5]


def test_real_winds(command, tmp_path):
    winds = xarray.open_dataset("/usr/share/ferret-vis/data/monthly_navy_winds.cdf")
    xarray.open_dataset(winds.encoding["source"], decode_cf=False).to_zarr(tmp_path)
    header, *rows = rows_of(command("cat", tmp_path, "--csv", "--decode", "--from", "1985-11", "--to", "1986-01"))
    want = winds.sel(TIME=slice("1985-11", "1986-01"))
    assert (header[0], header[146], len(rows)) == ("TIME", "UWND[1][1]", 3)
    np.testing.assert_array_equal(np.array([row[0] for row in rows], "M8[ns]"), want.TIME)
    np.testing.assert_array_equal(
        np.array([row[1:] for row in rows], "f4").reshape(3, 2, 73, 144), np.stack([want.UWND, want.VWND], 1)
    )


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("time", "2024-03-01T06:30", "hours since 2024-01-01"),
        ("time", "", "missing"),
        ("temp", "700", "range of int16"),
        ("temp", "-54.53", "_FillValue"),
        ("level", "256", "uint8"),
        ("count", "", "no _FillValue"),
        ("wet", "perhaps", "true or false"),
        ("code", "four", "longer than"),
        ("wind[1][0]", "1e40", "float32"),
    ],
)
def test_one_bad_value_refuses_the_commit(command, tmp_path, column, value, words):
    station(TIMES[:2]).to_zarr(tmp_path)
    rows, text, before = rows_of(command("cat", tmp_path, "--csv", "--decode")), io.StringIO(), snapshot(tmp_path)
    rows[2][rows[0].index(column)] = value
    csv.writer(text).writerows(rows)
    message = command("append", tmp_path, "--csv", stdin=text.getvalue().encode(), status=1)
    assert f"line 4: {column}: " in message and words in message and snapshot(tmp_path) == before


def test_conditions(command, tmp_path):
    log(tmp_path, command, "--increasing")
    before = snapshot(tmp_path)
    assert "10" in command("append", tmp_path, "--csv", "--at", 9, stdin=b"time,temp\n10,1\n", status=1)
    assert "line 3" in command("append", tmp_path, "--csv", stdin=b"time,temp\n\n9,1\n", status=1)
    assert "line 3" in command("append", tmp_path, "--csv", stdin=b"time,temp\n11,1\n11,1\n", status=1)
    assert "--csv" in command("append", tmp_path, stdin=bytes(12), status=1)
    assert "--csv" in command("cat", tmp_path, status=1)
    assert "ambiguous" in command("cat", tmp_path, "--csv", "--decode", "--from", 2024, status=1)
    command("append", tmp_path, "--csv", "--at", 10, stdin=b"time,temp\n")
    assert snapshot(tmp_path) == before


def test_another_calendar_is_refused_only_where_dates_are_needed(command, tmp_path):
    xarray.Dataset({"time": ("time", [5], {"units": "days since 2000-01-01", "calendar": "noleap"})}).to_zarr(tmp_path)
    command("append", tmp_path, "--csv", stdin=b"time\n6\n")
    assert command("cat", tmp_path, "--csv", "--from", 6) == b"time\n6\n"
    assert "noleap" in command("cat", tmp_path, "--csv", "--decode", status=1)
    assert "noleap" in command("cat", tmp_path, "--csv", "--from", "2000-01-01", status=1)
    assert "noleap" in command("append", tmp_path, "--csv", stdin=b"time\n2000-03-01\n", status=1)


def test_each_run_of_a_reset_clock_is_printed(command, tmp_path):
    log(tmp_path, command)
    command("append", tmp_path, "--csv", stdin=b"time,temp\n0,10\n1,11\n2,12\n3,13\n")
    assert command("cat", tmp_path, "--csv", "--from", 2, "--to", 3) == b"time,temp\n2,2.5\n3,3.5\n2,12\n3,13\n"


def test_tail_follows_commits(command, tmp_path):
    log(tmp_path, command)
    with subprocess.Popen(
        [PROGRAM, "tail", tmp_path, "--rows", "1", "--follow", "--decode"], stdout=subprocess.PIPE
    ) as tail:
        assert [tail.stdout.readline() for _ in range(2)] == [b"time,temp\n", b"2024-01-01T00:00:09,9.5\n"]
        command("append", tmp_path, "--csv", stdin=b"time,temp\n10,\n")
        assert tail.stdout.readline() == b"2024-01-01T00:00:10,\n"
    assert tail.returncode == 0


def test_a_terminal_gets_no_controls_and_a_word_on_packing(command, tmp_path):
    note = ("time", np.array(["\x1b[1m\x9b\u202e"], object))
    station(TIMES[:1]).assign(note=note).to_zarr(tmp_path)
    shown = shown_on_a_terminal("cat", tmp_path, "--csv").decode()
    assert r"\u001b[1m\u009b\u202e" in shown and "--stored" in shown


def test_a_variable_that_is_a_link_to_another_is_refused_and_one_to_elsewhere_grows(command, tmp_path):
    path = tmp_path / "d"
    log(path, command)
    (path / "alias").symlink_to("temp")
    before = snapshot(tmp_path)
    refusals = [
        command("append", path, "--csv", "--lock-timeout", 5000, stdin=b"time,temp,alias\n10,1,2\n", status=1),
        command("trim", path, "--keep", 3, "--lock-timeout", 5000, status=1),
    ]
    assert all('alias: this is a link to the variable "temp"' in message for message in refusals)
    assert snapshot(tmp_path) == before
    (path / "alias").unlink()
    (path / "temp").rename(tmp_path / "moved")
    (path / "temp").symlink_to(tmp_path / "moved")
    command("append", path, "--csv", stdin=b"time,temp\n10,1\n")
    assert xarray.open_zarr(path).temp.values[-2:].tolist() == [9.5, 1]


def test_trim(command, tmp_path):
    log(tmp_path, command)
    command("trim", tmp_path, "--keep", 3)
    got = xarray.open_zarr(tmp_path, decode_times=False)
    np.testing.assert_array_equal(got.temp, np.where(np.arange(10) < 4, np.nan, np.arange(10) + 0.5))
    assert got.time.values.tolist() == list(range(10)) and not (tmp_path / "temp/c/0").exists()
    assert b"trimmed before row" in command("info", tmp_path)
    command("trim", tmp_path, status=2)


@pytest.mark.parametrize(("name", "length", "want"), [("temp", 7, 10), ("temp", 12, 10), ("time", 8, 8)])
def test_check_finds_and_repairs_unequal_lengths(command, tmp_path, name, length, want):
    log(tmp_path / "d", command)
    command("resize", tmp_path / "d" / name, "--shape", length)
    before = snapshot(tmp_path)
    message = command("check", tmp_path / "d", status=1, prints=True)
    assert f"{name} has {length}" in message and "--repair" in message
    assert "--repair" in command("append", tmp_path / "d", "--csv", stdin=b"time,temp\n1,1\n", status=1)
    assert snapshot(tmp_path) == before
    assert f"all have {want} now" in command("check", tmp_path / "d", "--repair").decode()
    got = xarray.open_zarr(tmp_path / "d").temp
    np.testing.assert_array_equal(got, np.where(np.arange(want) < min(length, 10), np.arange(want) + 0.5, np.nan))
    assert command("check", tmp_path / "d").startswith(b"no damage")


def test_another_writers_resize_is_no_commit(command, tmp_path):
    log(tmp_path, command)
    zarr.open_array(tmp_path / "temp").resize((11,))
    assert "temp has 11" in command("check", tmp_path, status=1, prints=True)


def test_a_dataset_in_an_archive_within_a_group(command, tmp_path):
    log(tmp_path / "a.zip/site/log", command, rows=2)
    assert command("cat", tmp_path / "a.zip/site/log", "--csv", "--from", 1) == b"time,temp\n1,1.5\n"


def plain_group(path, attributes=None, **arrays):
    group = zarr.create_group(path, attributes=attributes)
    for name, sizes in arrays.items():
        group.create_array(name, data=np.ones(tuple(sizes.values()), "i4"), dimension_names=list(sizes))
    return group


def test_a_plain_group_with_a_coordinate(command, tmp_path):
    zarr.create_group(tmp_path)
    group = plain_group(tmp_path / "g", t={"t": 5}, x={"x": 2}, a={"t": 3, "x": 4})
    assert command("check", tmp_path, status=1, prints=True).count("g: the arrays disagree") == 3
    before = snapshot(tmp_path)
    assert "--length" in command("check", tmp_path, "--repair", status=1)
    assert snapshot(tmp_path) == before
    assert "--dim x" in command("check", tmp_path, "--repair", "--length", 3, status=1, prints=True)
    assert (group["t"].shape, group["a"].shape) == ((3,), (3, 4))
    command("check", tmp_path, "--repair", "--dim", "x")
    assert group["a"].shape == (3, 2)


def test_a_pyramids_levels_may_differ(command, tmp_path):
    levels = {"0": {"y": 8, "x": 8}, "1": {"y": 4, "x": 4}}
    plain_group(tmp_path / "bare", **levels)
    plain_group(tmp_path / "ome", {"ome": {"multiscales": []}}, x={"x": 8}, **levels)
    before = snapshot(tmp_path)
    for name in ("bare", "ome"):
        assert command("check", tmp_path / name, "--repair").startswith(b"no damage")
    assert snapshot(tmp_path) == before


def test_a_killed_commit_is_no_damage(command, killer, tmp_path):
    log(tmp_path / "start", command)
    seen = set()
    for nth in range(1, 50):
        path = shutil.copytree(tmp_path / "start", tmp_path / str(nth))
        append = [PROGRAM, "append", path, "--csv", "--threads", "1", "--no-sync"]
        if (
            subprocess.run(
                append, input=b"time,temp\n10,1\n", env={"LD_PRELOAD": killer, "KILL_AT": str(nth)}
            ).returncode
            == 0
        ):
            break
        report = command("check", path).decode()
        lengths = sorted(zarr.open_array(path / name).shape[0] for name in ("time", "temp"))
        if 11 in lengths and xarray.open_zarr(path).sizes["time"] == 10:
            seen.add(tuple(lengths))
            assert "readers see 10 rows, and the next writer completes it" in report
            assert command("tail", path, "--rows", 1) == b"time,temp\n9,9.5\n"
            assert b"was completed" in command("check", path, "--repair")
            assert xarray.open_zarr(path).temp.values[9:].tolist() == [9.5, 1]
        else:
            assert report.startswith("no damage")
    assert seen == {(10, 11), (11, 11)}


def test_columns_are_named_as_in_a_spreadsheet_and_a_bad_one_is_named(command, tmp_path):
    assert 'column "v" has the unknown type "double"' in command(
        "create", tmp_path, "--columns", "t:i8,v:double", status=2
    )
    for columns in ("t,v", "t", "t,v:f4"):
        assert 'column "t" needs a type' in command("create", tmp_path, "--columns", columns, status=2)
    command("create", tmp_path, "--columns", "t:i8,Temp (K):f4")
    command("append", tmp_path, "--csv", stdin=b"t,Temp (K)\n1,280.5\n")
    assert xarray.open_zarr(tmp_path)["Temp (K)"].values.tolist() == [280.5]


@pytest.mark.parametrize(("dtype", "attribute", "fill"), [("i2", "_FillValue", 0), ("string", "missing_value", '""')])
def test_the_advice_of_a_refused_trim_works(command, tmp_path, dtype, attribute, fill):
    command("create", tmp_path, "--columns", f"t:i8,v:{dtype}", "--chunks", 1)
    command("append", tmp_path, "--csv", stdin=b"t,v\n1,5\n2,6\n")
    assert f"set the attribute {attribute} to" in command("trim", tmp_path, "--keep", 1, status=1)
    command("attrs", tmp_path / "v", "--set", attribute, fill)
    command("trim", tmp_path, "--keep", 1)
    assert xarray.open_zarr(tmp_path).v.isnull().values.tolist() == [True, False]
