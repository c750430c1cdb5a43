"""The command's rings, packets and ingest, judged by xarray and by a reader written from docs/ring-format.md."""

import os
import random
import resource
import select
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import ring_format
import xarray
import zarr

ZARR = Path(os.environ.get("BUILD", "build"), "zarr").resolve()
COLUMNS = ["--columns", "time:int64,temp:float32,rain:int16", "--units", "time=seconds since 2024-01-01"]
COLUMNS += ["--units", "temp=K", "--fill", "rain=-1"]
HEADER = b"time,temp,rain\n"


def run(*arguments, stdin=b"", status=0, **options):
    result = subprocess.run([ZARR, *map(str, arguments)], input=stdin, capture_output=True, timeout=120, **options)
    assert result.returncode == status, result.stderr
    return result


def lines(times):
    return "".join(f"{t},{270 + t * 7 % 41},{t % 13 - 1}\n" for t in times).encode()


def log(ring, times):
    return run("append", ring, "--csv", "--no-sync", stdin=HEADER + lines(times))


def make(path, rows=0, size="16K", sector=1024, singles=0):
    run("create", path, "--ring", size, "--sector", sector, *COLUMNS)
    log(path, range(rows))
    for row in range(rows, rows + singles):
        log(path, [row])
    return path


def times_in(dataset):
    found = xarray.open_zarr(dataset, decode_times=False, chunks=None)
    times = found["time"].values
    assert np.array_equal(found["temp"], 270 + times * 7 % 41)
    assert np.array_equal(found["rain"], np.where(times % 13 == 0, np.nan, times % 13 - 1), equal_nan=True)
    return times.tolist()


def ingest(dataset, packets, *options):
    return int(run("ingest", dataset, "--no-sync", *options, stdin=packets).stdout)


def test_a_ring_reads_as_its_dataset_would(tmp_path):
    ring, plain, copied = make(tmp_path / "log", 500, singles=3), tmp_path / "plain", tmp_path / "copied"
    assert ring.stat().st_size == 16384
    assert run("cat", ring, "--csv").stdout == HEADER + lines(range(503))
    assert run("tail", ring, "--rows", 2).stdout == HEADER + lines([501, 502])
    assert run("cat", ring / "time", "--region", "7:9").stdout.split() == [b"7", b"8"]
    assert run("cat", ring, "--csv", "--from", "2024-01-01T00:08:22").stdout == HEADER + lines([502])
    assert b"16 sectors of 1024 bytes" in run("info", ring).stdout
    assert b"no damage" in run("check", ring).stdout
    run("create", plain, *COLUMNS)
    run("append", plain, "--csv", stdin=HEADER + lines(range(503)))
    run("copy", ring, copied)
    found, wanted = (xarray.open_zarr(path, consolidated=True, chunks=None) for path in (copied, plain))
    found.attrs = {name: value for name, value in found.attrs.items() if not name.startswith("ring_")}
    xarray.testing.assert_identical(found, wanted)
    for name in found.variables:
        one, other = (zarr.open_array(path / name) for path in (copied, plain))
        assert one.attrs.asdict() == other.attrs.asdict()
        assert np.array_equal(one.fill_value, other.fill_value, equal_nan=True)
    log(ring, range(503, 510))
    assert ingest(copied, run("packets", ring).stdout) == 510
    assert times_in(copied) == list(range(510))


def test_every_kind_of_column(tmp_path):
    ring, dataset = tmp_path / "log", tmp_path / "set"
    run("create", ring, "--ring", "64K", "--columns", "t:datetime64[s],ok:bool,id:S5,name:U3,wind:2*f8,n:uint64")
    text = "t,ok,id,name,wind[0],wind[1],n\n2024-05-06T07:08:09,true,abcde,äß,1.5,-2,18446744073709551615\n".encode()
    run("append", ring, "--csv", stdin=text)
    assert run("cat", ring, "--csv").stdout == text
    assert ingest(dataset, run("packets", ring, "--size", 32).stdout) == 1
    found = xarray.open_zarr(dataset, chunks=None).isel(t=0)
    assert (found["t"], found["ok"], found["id"], found["name"]) == (
        np.datetime64("2024-05-06T07:08:09"),
        True,
        b"abcde",
        "äß",
    )
    assert (found["wind"].values.tolist(), found["n"].item()) == ([1.5, -2], 2**64 - 1)


def test_the_bytes_are_as_documented_and_change_as_flash_does(tmp_path):
    ring = make(tmp_path / "log", size="4K", sector=512)
    logged = 0
    for count in [1, 1, 3, 1, 200, 1, 1, 30] * 6:
        before = np.fromfile(ring, "u1").reshape(-1, 512)
        log(ring, range(logged, logged + count))
        logged += count
        after = np.fromfile(ring, "u1").reshape(-1, 512)
        same_lap = (before[:, :8] == after[:, :8]).all(axis=1)
        assert (before[same_lap][before[same_lap] != after[same_lap]] == 0xFF).all()
    declared, first, rows = ring_format.read_ring(ring.read_bytes())
    assert declared["variables"][2] == {"name": "rain", "dtype": "<i2", "units": "", "missing": "-1"}
    assert first > 0 and rows["time"].tolist() == list(range(first, logged))
    assert np.array_equal(rows["temp"], 270 + rows["time"] * 7 % 41)
    for size in (32, 100, 4096):
        packets = ring_format.split_packets(run("packets", ring, "--size", size).stdout)
        assert max(map(len, packets)) <= size
        sent, dropped = ring_format.read_packets(packets)
        assert (sent.tobytes(), dropped) == (rows.tobytes(), first)


@pytest.mark.parametrize("size", [32, 51, 700])
def test_a_bad_link_delivers_each_row_once(tmp_path, size):
    ring, dataset, chance = make(tmp_path / "log", 150, singles=20), tmp_path / "set", random.Random(size)
    wanted = 0
    for _ in range(200):
        arriving = []
        # A second try in the same run completes what the first left in parts.
        for packet in ring_format.split_packets(run("packets", ring, "--from", wanted, "--size", size).stdout) * 2:
            fate, at = chance.random(), chance.randrange(len(packet))
            flipped = packet[:at] + bytes([packet[at] ^ 1 << at % 8]) + packet[at + 1 :]
            arriving += [] if fate < 0.04 else [flipped] if fate < 0.08 else [packet[:at]] if fate < 0.12 else [packet]
        chance.shuffle(arriving)
        if (wanted := ingest(dataset, b"".join(arriving))) == 170:
            break
    assert times_in(dataset) == list(range(170))


def test_what_is_missing_is_asked_for(tmp_path):
    ring, dataset = make(tmp_path / "log", singles=6), tmp_path / "set"
    packets = ring_format.split_packets(run("packets", ring, "--size", 40).stdout)
    declaration, rows = packets[:-6], packets[-6:]
    result = run("ingest", dataset, stdin=b"".join(declaration[1:] + rows))
    assert (result.stdout, b"declaration" in result.stderr, dataset.exists()) == (b"0\n", True, False)
    result = run("ingest", dataset, stdin=b"".join(rows[3:] + rows[:2] + declaration))
    assert (result.stdout, b"row 2 is missing" in result.stderr) == (b"2\n", True)
    assert ingest(dataset, b"") == 2
    assert ingest(dataset, b"".join(rows)) == 6
    assert times_in(dataset) == list(range(6))
    assert b"no intact packet" in run("ingest", tmp_path / "other", stdin=lines(range(9)), status=1).stderr
    assert b"next row is 6" in run("packets", ring, "--from", 7, status=1).stderr


def test_overwritten_rows_are_reported(tmp_path):
    ring, dataset = make(tmp_path / "log", 10, size="4K"), tmp_path / "set"
    assert ingest(dataset, run("packets", ring).stdout) == 10
    assert b"too small" in log(ring, range(10, 5000)).stderr
    first = ring_format.read_ring(ring.read_bytes())[1]
    result = run("ingest", dataset, stdin=run("packets", ring, "--from", 10).stdout)
    assert result.stdout == b"5000\n" and f"rows 10 to {first - 1} were overwritten".encode() in result.stderr
    assert times_in(dataset) == [*range(10), *range(first, 5000)]
    assert zarr.open_group(dataset).attrs["ring_lost_rows"] == first - 10


def test_another_ring_is_refused_unless_asked_for(tmp_path):
    dataset, old = tmp_path / "set", run("packets", make(tmp_path / "log", 5)).stdout
    run("create", tmp_path / "log", "--ring", "16K", "--overwrite", *COLUMNS)
    log(tmp_path / "log", range(100, 108))
    new = run("packets", tmp_path / "log").stdout
    assert ingest(dataset, old) == 5
    assert b"--new-ring" in run("ingest", dataset, stdin=new, status=1).stderr
    assert ingest(dataset, new, "--new-ring") == 8
    run("ingest", dataset, stdin=old, status=1)
    assert ingest(dataset, old + new, "--new-ring") == 8
    run("create", tmp_path / "odd", "--ring", "16K", *[word.replace("temp=K", "temp=degC") for word in COLUMNS])
    assert (
        b"temp" in run("ingest", dataset, "--new-ring", stdin=run("packets", tmp_path / "odd").stdout, status=1).stderr
    )
    assert times_in(dataset) == [*range(5), *range(100, 108)]


def test_racing_writers_and_receivers(tmp_path):
    ring, dataset = make(tmp_path / "log"), tmp_path / "set"

    def work(row):
        log(ring, [row])
        ingest(dataset, run("packets", ring).stdout)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(40)))
    assert sorted(times_in(dataset)) == list(range(40))


def test_a_killed_receiver_doubles_nothing(tmp_path):
    killer, source = tmp_path / "kill_at.so", Path(__file__).parents[1] / "peers/kill_at.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", killer, "-ldl"], check=True)
    packets = run("packets", make(tmp_path / "log", 20)).stdout
    for step in range(1, 500):
        dataset, killing = tmp_path / str(step), {**os.environ, "LD_PRELOAD": str(killer), "KILL_AT": str(step)}
        status = subprocess.run(
            [ZARR, "ingest", dataset, "--no-sync"], input=packets, env=killing, capture_output=True
        ).returncode
        assert ingest(dataset, packets) == 20
        assert run("cat", dataset, "--csv").stdout == HEADER + lines(range(20))
        if status == 0:
            break
        assert status == -signal.SIGKILL
    assert 10 < step < 499


def test_a_damaged_dump_gives_the_rest_and_names_the_gap(tmp_path):
    ring = make(tmp_path / "log", singles=30)
    dump = bytearray(ring.read_bytes())
    dump[dump.index(np.array([12], "<i8").tobytes() + np.array([272], "<f4").tobytes())] ^= 4
    ring.write_bytes(bytes(range(256)) * 3 + dump + b"more")
    kept = [*range(12), *range(13, 30)]
    result = run("cat", ring, "--csv")
    assert result.stdout == HEADER + lines(kept) and b"row 12 was damaged" in result.stderr
    assert b"row 12 was damaged" in run("check", ring, status=1).stdout
    assert b"row 12 was damaged" in run("ingest", tmp_path / "set", stdin=run("packets", ring).stdout).stderr
    assert times_in(tmp_path / "set") == kept
    ring.write_bytes(dump[:5000])
    assert b"16384 bytes" in run("info", ring, status=1).stderr


def test_refusals_change_nothing(tmp_path):
    ring, other, new = make(tmp_path / "log", 3), tmp_path / "notes", tmp_path / "new"
    other.write_text("mine" * 1000)
    before = ring.read_bytes()
    for status, words, *arguments in [
        (1, "a ring is there", "create", ring, "--ring", "16K", *COLUMNS),
        (1, "another declaration", "create", ring, "--ring", "16K", "--if-missing", "--columns", "a:int8"),
        (1, "no ring", "create", other, "--ring", "16K", "--overwrite", *COLUMNS),
        (1, "whole sectors", "create", new, "--ring", "10000", *COLUMNS),
        (1, "larger sectors", "create", new, "--ring", "1K", "--sector", 256, "--columns", "a:40*f8"),
        (1, "fixed size", "create", new, "--ring", "16K", "--columns", "a:int8,b:string"),
        (1, "rain", "create", new, "--ring", "16K", "--columns", "a:int8,rain:int8", "--fill", "rain=300"),
        (2, "--ring", "create", new, "--ring", "8MB", *COLUMNS),
        (2, "--increasing", "create", new, "--ring", "8M", "--increasing", *COLUMNS),
        (1, "a ring", "attrs", ring, "--set", "a", "1"),
        (1, "a ring", "ingest", ring),
        (1, "a ring", "copy", ring, ring, "--overwrite"),
        (1, "next row is 3", "append", ring, "--csv", "--at", 2),
        (1, "--csv", "append", ring),
        (1, "no file that holds a ring", "packets", other),
    ]:
        assert words.encode() in run(*arguments, stdin=HEADER + lines([3]), status=status).stderr
    assert b"line 3" in run("append", ring, "--csv", stdin=HEADER + b"1,2,3\n4,x,6\n", status=1).stderr
    run("create", ring, "--ring", "16K", "--if-missing", *COLUMNS)
    assert (ring.read_bytes(), other.read_text(), new.exists()) == (before, "mine" * 1000, False)
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))}
    assert b"too large" in run("create", new, "--ring", "16K", *COLUMNS, status=1, **full).stderr
    make(new)


def test_tail_follows(tmp_path):
    ring = make(tmp_path / "log", 2)
    with subprocess.Popen([ZARR, "tail", ring, "--follow"], stdout=subprocess.PIPE, bufsize=0) as tail:
        try:
            seen, deadline = b"", time.monotonic() + 60
            for row in range(2, 5):
                while not seen.endswith(lines([row - 1])):
                    assert select.select([tail.stdout], [], [], deadline - time.monotonic())[0]
                    seen += tail.stdout.read(4096) or pytest.fail("it ended")
                log(ring, [row])
        finally:
            tail.kill()
    assert seen == HEADER + lines(range(4))
