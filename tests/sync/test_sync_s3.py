"""A sync to MinIO: its requests, and the target that readers find after each kill."""

import contextlib
import itertools
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import servers
import zarr
from proxy import Hold, Trap, faithful, unreliable
from servers import await_truth
from station import SOAK, ZARR, Station, run

PREFIXES = itertools.count()
VARIABLES, ROWS, KILLS = (20, 1908, 100) if SOAK else (4, 80, 12)
LISTING, WRITE, NEVER = "list-type=2", "^(PUT|POST|DELETE) ", "^$"


@pytest.fixture
def url():
    return f"s3://{servers.PUBLIC}/target{next(PREFIXES)}"


def sync(proxy, url, source="from"):
    proxy.requests.clear()
    run("sync", source, url, env=proxy.environment())


def rows_in(station, minio, url, last=None):
    """Without the flag, xarray tries the arrays' own metadata if the target appears just after its first look."""
    options = minio.storage_options() | {"use_listings_cache": False}
    return station.rows_in(url, last, consolidated=True, storage_options=options)


@contextlib.contextmanager
def started(proxy, url, *options):
    with subprocess.Popen([ZARR, "sync", "from", url, *options], env=proxy.environment()) as process:
        try:
            yield process
        finally:
            process.kill()


class Killer:
    """A rule that kills a process at its nth write, before or after the server has taken that."""

    def __init__(self, pattern, nth, lands, otherwise):
        self.process, self.lands, self.known = None, lands, threading.Event()
        self.trap = Trap(pattern, self.kill, nth, otherwise)

    def kill(self, request, forward):
        if self.lands:
            forward(request)
        self.known.wait()
        self.process.kill()

    def watch(self, proxy, url):
        proxy.rule = self.trap
        with started(proxy, url) as self.process:
            self.known.set()
            self.process.wait()
        proxy.rule = faithful
        return self.process.returncode


@contextlib.contextmanager
def appending(station):
    """Commits three rows at a time."""
    stop = threading.Event()

    def write():
        while not stop.wait(1.5 if SOAK else 0.2):
            station.append(3)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
        assert writer.is_alive()
    finally:
        stop.set()
        writer.join()


@contextlib.contextmanager
def reading(station, minio, url):
    """Opens the target again and again. Once it is there, it must have whole commits and never shrink."""
    stop = threading.Event()

    def read():
        lengths = []
        is_last = False
        while not is_last:
            is_last = stop.wait(0.3)
            try:
                lengths.append(rows_in(station, minio, url, last=8))
            except (FileNotFoundError, zarr.errors.GroupNotFoundError):
                assert not lengths
        return lengths

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read)
        try:
            yield
        finally:
            stop.set()
        lengths = reader.result()
    print(f"\n{len(lengths)} opens beside the syncs")
    assert lengths and lengths == sorted(lengths) and all((length - ROWS) % 3 == 0 for length in lengths)


def check_requests(station, proxy, url):
    arrays = len(station.names) + 1
    pages = (arrays * (station.rows // 4 + 2) + 2) // 1000 + 1
    sync(proxy, url)
    assert proxy.count(WRITE) == 0
    idle = proxy.count()
    station.append(1)
    sync(proxy, url)
    changed = 2 * arrays + 1  # A chunk and the metadata of each array, and the group's.
    print(f"\nnothing to do: {idle} requests; one row: {changed} objects, {pages} pages, {proxy.count()} requests")
    assert proxy.count(WRITE) - proxy.count(r"^(PUT|DELETE) .*(\.zsync|probe)") == changed
    assert proxy.count() <= 3 * changed + pages + 20
    assert idle <= pages + 20


def test_kills_drops_and_a_live_writer(minio, proxy, url):
    station = Station(rows=ROWS, variables=VARIABLES)
    dice, drops = random.Random(1), unreliable(0.02)
    kills, lengths, is_there = 0, set(), False
    with appending(station), reading(station, minio, url):
        for turn in itertools.count():
            if kills >= KILLS and len(lengths) > 1:
                break
            assert turn < 100 * KILLS, "the target does not grow"
            # The first upload takes up to a third of the kills. Half of the others come among the metadata.
            if not is_there:
                pattern, most = (WRITE, 3 * VARIABLES * ROWS // KILLS // 2) if kills < KILLS // 3 else (NEVER, 1)
            elif turn % 5 == 0:
                pattern, most = NEVER, 1
            else:
                pattern, most = ("^PUT .*zarr.json", VARIABLES + 2) if turn % 2 else (WRITE, 3 * (VARIABLES + 1))
            status = Killer(pattern, dice.randrange(most), dice.random() < 0.5, drops).watch(proxy, url)
            assert status in (0, -9)
            kills += status != 0
            try:
                length = rows_in(station, minio, url, last=8)
            except (FileNotFoundError, zarr.errors.GroupNotFoundError):
                assert not is_there and status != 0
                continue
            assert (length - ROWS) % 3 == 0 and length >= max(lengths, default=0)
            assert f"{length} rows" in run("info", url, env=minio.environment())
            is_there = True
            lengths.add(length)
    print(f"\n{kills} kills; the target was seen at {len(lengths)} lengths; {station.rows} rows")
    sync(proxy, url)
    check_requests(station, proxy, url)
    assert rows_in(station, minio, url) == station.rows
    run("diff", "from", url, env=minio.environment())

    run("trim", "from", "--keep", 5)
    minio.client().delete_object(Bucket=servers.PUBLIC, Key=f"{url.rsplit('/', 1)[1]}/.zsync")
    station.append(1)
    sync(proxy, url)
    assert proxy.count("^DELETE (?!.*probe)") == 0
    assert rows_in(station, minio, url) == station.rows


def test_follow_lists_once_and_outlasts_a_dead_link(minio, proxy, url):
    station = Station()
    sync(proxy, url)
    station.append(1)
    with started(proxy, url, "--follow"):
        await_truth(lambda: rows_in(station, minio, url) == 11)
        proxy.requests.clear()
        station.append(1)
        await_truth(lambda: rows_in(station, minio, url) == 12)
        assert proxy.count(LISTING) == 0
        proxy.rule = lambda request, forward: None
        proxy.requests.clear()
        station.append(1)
        await_truth(lambda: proxy.count() > 2)
        proxy.rule = faithful
        await_truth(lambda: rows_in(station, minio, url) == 13)


def test_a_value_that_returns_after_a_killed_sync_is_sent(minio, proxy, url):
    station = Station(rows=16)
    sync(proxy, url)
    before = Path("from/v0/c/1").read_bytes()
    run("write", "from/v0", "--region", 5, given=np.float64(-1).tobytes())
    assert Killer("^PUT .*v0/c/1", 0, True, faithful).watch(proxy, url) == -9
    Path("from/v0/c/1").write_bytes(before)
    sync(proxy, url)
    assert rows_in(station, minio, url) == 16


def test_a_chunk_that_someone_replaced_in_the_bucket_is_sent_again(minio, proxy, url):
    station = Station(rows=16)
    sync(proxy, url)
    run("write", f"{url}/v0", "--region", 5, given=np.float64(-1).tobytes(), env=minio.environment())
    sync(proxy, url)
    assert rows_in(station, minio, url) == 16


@pytest.mark.parametrize("key", ["v0/c/2", "v0/zarr.json", "target[0-9]+/zarr.json"])
def test_a_write_that_is_held_up_does_not_undo_a_later_sync(minio, proxy, url, key):
    station = Station(rows=9)
    sync(proxy, url)
    station.append(1)
    hold = Hold()
    proxy.rule = Trap(f"^PUT .*{key}", hold)
    with started(proxy, url) as slow:
        hold.await_request()
        station.append(2)
        run("sync", "from", url, env=minio.environment())
        slow.kill()
    hold.let_go()
    assert rows_in(station, minio, url) == 12
    assert zarr.open(f"{url}/v0", mode="r", storage_options=minio.storage_options()).shape == (12,)


def test_appended_rows_arrive_although_their_chunk_keeps_its_version(minio, proxy, url):
    def with_one_version(request, forward):
        answer = forward(request)
        if request.matches("/c/"):
            answer.headers["etag"] = '"same"'
        return answer

    array = zarr.create_array("from", data=np.arange(1, 7), chunks=(4,), compressors=None)
    for _ in range(2):
        array.append(np.array([array.shape[0] + 1]))
        sync(proxy, url)
        proxy.rule = with_one_version
        run("sync", url.replace("s3:/", proxy.endpoint), "browsed")
        proxy.rule = faithful
        np.testing.assert_array_equal(zarr.open("browsed")[:], array[:])


def test_from_a_bucket_and_from_a_web_server(minio, proxy, url):
    station = Station(rows=200)
    web = url.replace("s3:/", minio.endpoint)
    for _ in range(2):
        station.append(3)
        sync(proxy, url)
        sync(proxy, "fetched", source=url)
        fetches = proxy.count("/c/")
        run("sync", web, "browsed")
        assert station.rows_in("fetched") == station.rows_in("browsed") == station.rows
    assert fetches < 30


def peak_bytes(*words):
    """Through a small parent, since a child's peak starts at its parent's."""
    parent = "import os, sys; _, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0)"
    script = f"{parent}; print(used.ru_maxrss); sys.exit(status != 0)"
    return int(subprocess.check_output([sys.executable, "-S", "-c", script, ZARR, *words])) * 1024


def test_memory_for_each_chunk():
    counts = (10_000, 1_000_000) if SOAK else (10_000, 30_000)
    peaks = []
    for count in counts:
        # Links to a few files take no room, and are chunks like any other.
        for side in (f"from{count}", f"to{count}"):
            zarr.create_array(side, shape=(count,), chunks=(1,), dtype="u1", compressors=None)
            Path(side, "c").mkdir()
            for index in range(count):
                if index % 50_000 == 0:
                    first = Path(side, "c", str(index))
                    first.write_bytes(b"\1")
                else:
                    Path(side, "c", str(index)).hardlink_to(first)
        started_at = time.monotonic()
        peaks.append(max(peak_bytes("sync", f"from{count}", f"to{count}", "--no-sync") for _ in range(2)))
        print(f"\n{count} chunks: {peaks[-1]} bytes at most, {time.monotonic() - started_at:.0f} s for two syncs")
    assert (peaks[1] - peaks[0]) / (counts[1] - counts[0]) < 200
