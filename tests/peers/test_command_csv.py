"""CSV as people and spreadsheets save it."""

import csv
import io
import subprocess

import numpy as np
import pytest
import zarr
from conftest import PROGRAM
from test_command import snapshot

pytestmark = pytest.mark.filterwarnings("ignore")
CLEAN = "time,temp,count,site\n2024-03-05T06:30:00,1234.5,1200,Tromsø\n2024-03-13T18:00:00,-0.25,7,a b\n"
WANT = {"time": [1709620200, 1710352800], "temp": [1234.5, -0.25], "count": [1200, 7], "site": ["Tromsø", "a b"]}
SEMICOLONS = CLEAN.replace(",", ";")


def dated(first, second):
    return CLEAN.replace("2024-03-05T06:30:00", first).replace("2024-03-13T18:00:00", second)


@pytest.fixture
def dataset(command, tmp_path):
    columns = "time:int64,temp:float64,count:int64,site:string"
    command("create", tmp_path, "--columns", columns, "--units", "time=seconds since 1970-01-01", "--no-sync")
    return tmp_path


def stored(path):
    return {name: zarr.open_array(path / name)[:].tolist() for name in WANT}


SAME = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR, no last end": CLEAN.replace("\n", "\r")[:-1],
    "UTF-16 and tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()) + '"","","",""\n',
    "spaces": CLEAN.replace(",", " , ").replace("1200", "\u00a01200\u00a0"),
    "letter case": CLEAN.replace("time,temp", "TIME,Temp"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "titles": b'sep=;\nStation "Nord, 2024\ntime;2024-03\n\xe9t\xe9;;;\n' + SEMICOLONS.encode(),
    "header again": CLEAN.replace("2024-03-13", "\ufefftime,temp,count,site\n2024-03-13"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("-0.25", '"-0,25"'),
    "thousands": CLEAN.replace("1234.5,1200", '"1,234.5","1,200"'),
    "thousands with dots": SEMICOLONS.replace("1234.5;1200", "1.234,5;1.200").replace("-0.25", "\u22120,25"),
    "thousands with spaces": SEMICOLONS.replace("1234.5;1200", "1\u202f234,5;1'200"),
    "other numerals": CLEAN.replace("1234.5,1200", "+1.2345E+03,1.2e3").replace("-0.25,7", "-.25,7.00"),
    "zones": dated("2024-03-05 07:30+01:00", "2024-03-13T18:00:00.000Z"),
    "counts": dated("1709620200", "1710352800.0"),
    "dots": dated("05.03.2024 06:30", "13.3.2024 18:00:00"),
    "day first": dated("05/03/2024 06:30", "13/03/2024 18:00"),
    "month first": dated("3/5/2024 6:30 AM", "3/13/2024 6:00:00\u202fpm"),
    "year first": dated("2024/03/05 6:30", "2024.3.13 18:00"),
    "month names": dated("05-MAR-2024 06:30", '"Wed, March 13, 2024 18:00"'),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_the_result_is_that_of_the_clean_file(command, dataset, text):
    command("append", dataset, "--csv", "--no-sync", stdin=text if isinstance(text, bytes) else text.encode())
    assert stored(dataset) == WANT


@pytest.mark.parametrize(
    ("text", "option", "name", "want"),
    [
        (SEMICOLONS.replace("1234.5", "1,234").replace("-0.25", "3"), "--decimal=comma", "temp", [1.234, 3]),
        (SEMICOLONS.replace("1234.5", "1.234").replace("-0.25", "3"), "--decimal=comma", "temp", [1234, 3]),
        (CLEAN.replace("1234.5", '"1,234"').replace("-0.25", "3"), "--decimal=point", "temp", [1234, 3]),
        (dated("01/02/1970", "02/02/1970"), "--dates=dmy", "time", [31 * 86400, 32 * 86400]),
        (dated("01/02/1970", "02/02/1970"), "--dates=mdy", "time", [86400, 32 * 86400]),
    ],
)
def test_what_is_ambiguous_needs_an_option(command, dataset, text, option, name, want):
    message = command("append", dataset, "--csv", stdin=text.encode(), status=1)
    assert f"line 2: {name}" in message and "ambiguous" in message and option.split("=")[0] in message
    command("append", dataset, "--csv", "--no-sync", option, stdin=text.encode())
    assert stored(dataset)[name] == want


BAD = {
    "the input is empty": "",
    "line 1: expected a header with time, temp, count, site": CLEAN.split("\n", 1)[1],
    'line 1: the column "count" is missing': "time,temp,site\n1,2,a\n",
    'line 2: the column "wind" is unknown': "Title\n" + CLEAN.replace("site", "site,wind"),
    'line 1: the column "Temp" is there twice': CLEAN.replace("site", "site,Temp"),
    "line 1: there are values above the header": "1,2,3,a\n" + CLEAN,
    "line 3: the row has 3 cells": CLEAN.replace(",a b", ""),
    'line 3: cell 5, "a b", is in no column': CLEAN.replace("-0.25", "-0,25"),
    "line 3: a quote is never closed": CLEAN.replace("a b", '"a b'),
    "line 2: a quote is out of place": CLEAN.replace("Tromsø", '"Tromsø"x'),
    'line 4: temp: "3 K" is not a number': CLEAN.replace("Tromsø", '"two\nlines"').replace("-0.25", "3 K"),
    '"12,34,5" is not a number': SEMICOLONS.replace("1234.5", "12,34,5"),
    '"0x10" is not a number': CLEAN.replace("1234.5", "0x10"),
    '"1e999" is beyond': CLEAN.replace("1234.5", "1e999"),
    '"7.5" is not a whole number': CLEAN.replace(",7,", ",7.5,"),
    '"9223372036854775808" is beyond': CLEAN.replace("1200", str(2**63)),
    '"1.70962E+12" has lost digits': CLEAN.replace("1200", "1.70962E+12"),
    'count: "2024-01-01" is a date, but': CLEAN.replace("1200", "2024-01-01"),
    'line 2: time: "2024-02-30" is not a date': dated("2024-02-30", "0"),
    "a year needs four digits": dated("13/03/24", "0"),
    "the day or the month": dated("13/03/2024", "03/13/2024"),
    'line 4: time: "Total" is not a date': CLEAN + "Total,1,2,\n",
    'line 2: site: "Troms\\udcf8" is not UTF-8': CLEAN.encode("cp1252"),
    "workbook": b"PK\3\4" + bytes(30),
}


def test_bad_input_is_named_and_changes_nothing(command, dataset):
    before = snapshot(dataset)
    for words, text in BAD.items():
        assert words in command(
            "append", dataset, "--csv", stdin=text if isinstance(text, bytes) else text.encode(), status=1
        )
    assert snapshot(dataset) == before


def test_a_spreadsheets_day_numbers_do_not_pass_for_seconds(command, dataset):
    serials = dated("45356", "45364").encode()
    first = subprocess.run([PROGRAM, "append", dataset, "--csv", "--no-sync"], input=serials, capture_output=True)
    assert first.returncode == 0 and b"day numbers" in first.stderr
    for text in (serials, CLEAN.encode(), dated("1970-01-01T12:00", "1970-01-01T13:00").encode(), CLEAN.encode()):
        command("append", dataset, "--csv", "--no-sync", stdin=text)
    assert "line 2: the times look like" in command("append", dataset, "--csv", stdin=serials, status=1)
    command("append", dataset, "--csv", "--no-sync", "--stored", stdin=serials)
    assert stored(dataset)["time"][-4:] == WANT["time"] + [45356, 45364]


def test_text_stays_text_and_reads_back(command, tmp_path):
    guarded = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "'=a", "''-", "007", "1e5", "3/4", "2024-01-02", "TRUE"]
    plain = ["", "'", "'tis", "a=b", " a ", 'a"b', "a;b", "a\r\nb", "a\0b", "é🌍", "NaN", "word"]
    for name, words in [("from", guarded + plain), ("to", [])]:
        zarr.create_group(tmp_path / name).create_array(
            "=word", shape=(len(words),), dtype=str, dimension_names=["row"]
        )[:] = np.array(words, object)
    printed = command("cat", tmp_path / "from", "--csv")
    cells = [row[0] for row in csv.reader(io.StringIO(printed.decode(), newline=""))]
    assert cells == ["'=word"] + ["'" + word for word in guarded] + plain
    command("append", tmp_path / "to", "--csv", stdin=printed)
    assert zarr.open_array(tmp_path / "to/=word")[:].tolist() == guarded + plain


@pytest.mark.parametrize("dtype", "? i1 i8 u8 f2 f4 f8 c8 M8[ns] M8[10s] m8[s] S3 U2 V2".split())
def test_every_value_of_an_array_reads_back(command, tmp_path, dtype):
    size = np.dtype(dtype).itemsize
    values = (
        np.random.default_rng(3).integers(0, 2 if dtype == "?" else 256, 600 * size, "u1").view(dtype).reshape(-1, 3)
    )
    if dtype in ("U2", "M8[10s]"):
        values = np.arange(-9, 90).astype(dtype).reshape(-1, 3)
    values[0] = np.zeros(1, dtype) if dtype[0] in "SUV?iu" else "NaT" if dtype[0] in "Mm" else np.nan
    zarr.create_array(tmp_path / "from", data=values)
    zarr.create_array(tmp_path / "to", shape=(0, 3), chunks=(100, 3), dtype=dtype)
    command("append", tmp_path / "to", "--csv", "--no-sync", stdin=command("cat", tmp_path / "from", "--csv"))
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "to")[:], values, strict=True)


def test_plain_rows(command, tmp_path):
    zarr.create_array(tmp_path / "a", shape=(0, 2), chunks=(9, 2), dtype="f4", dimension_names=["row", "x"])
    for text in (b"1.5,2\n", b"\n;\n3,5;4\r\n", b"sep=\t\n5\t\n"):
        command("append", tmp_path / "a", "--csv", stdin=text)
    command("append", tmp_path / "a", "--csv", "--dim", "x", "--at", 2, stdin=b"7,8,9\n")
    command("write", tmp_path / "a", "--csv", "--region", "0:2,-1", stdin=b"0\n1\n")
    for arguments, text, words in [
        (["append"], b"x,y,z\n1,2,3\n", "no header"),
        (["append"], b"1,2,3\n1,2\n", "line 2"),
        (["append", "--at", 2], b"1,2,3\n", "3"),
        (["write"], b"1,2,3\n", "the region holds 3"),
    ]:
        assert words in command(arguments[0], tmp_path / "a", "--csv", *arguments[1:], stdin=text, status=1)
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "a")[:], [[1.5, 2, 0], [3.5, 4, 1], [5, np.nan, 9]])
    assert command("tail", tmp_path / "a", "--csv", "--decode", "--rows", 1) == b"5,,9\n"
    zarr.create_array(tmp_path / "b", shape=(0,), chunks=(9,), dtype="f4")
    assert "line 1" in command("append", tmp_path / "b", "--csv", stdin=b"1,5\n", status=1)
    command("append", tmp_path / "b", "--csv", "--decimal", "comma", stdin=b"1,5\n2\n")
    assert zarr.open_array(tmp_path / "b")[:].tolist() == [1.5, 2]
