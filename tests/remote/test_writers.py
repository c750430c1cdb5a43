"""Many processes on one array on S3, read back by zarr-python."""

import contextlib
import itertools
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import xarray
from client import BUILD, FILL, OPEN_EXISTING, Failure
from processes import Process, WorkerFailed, start_together
from proxy import Hold, Proxy, Trap, faithful, ignoring, lose_request

LEASE_MS = 400


@pytest.fixture
def worker(minio, place):
    with contextlib.ExitStack() as stack:

        def worker(role, **settings):
            arguments = [f"{name}={value}" for name, value in settings.items()]
            process = Process([BUILD / "remote/worker", role, place.url, *arguments], minio.environment())
            stack.callback(process.stop)
            return process

        yield worker


def test_fork_s3(worker, place):
    worker("write-planes").output()
    planes = place.peer("group/planes")
    assert planes.chunks == (1, 1024, 1024) and planes.attrs["parent_still_works"]
    assert np.array_equal(planes[:], np.arange(5 << 20, dtype=np.float32).reshape(5, 1024, 1024))


def test_control_fork_s3_hangs_on_a_client_with_a_thread(worker):
    with pytest.raises(WorkerFailed, match="Alarm"):
        worker("write-planes", helper=1).output()


def test_16_processes_append_320_batches(worker, place):
    workers = [worker("append", index=index, workers=16, batches=320, size=100) for index in range(16)]
    start_together(workers)
    placed = np.concatenate([process.numbers() for process in workers]).reshape(-1, 2)
    values = place.peer("log")[:]
    assert len(values) == 32000 and sorted(placed[:, 0]) == list(range(320))
    for batch, position in placed:
        assert np.array_equal(values[position : position + 100], np.arange(100) + batch * 100)
    assert not any("__lock" in key for key in place.keys())


def test_16_processes_make_256_writes_to_one_shard(worker, connect, minio, place):
    connect(minio).call("create", path="sharded", shape=(2560,), chunks=(10,), shards=(2560,))
    workers = [worker("write-chunks", index=index, workers=16, chunks=256) for index in range(16)]
    start_together(workers)
    for process in workers:
        process.child.stdin.write(b"\n" * 15)
    for process in workers:
        process.output()
    assert np.array_equal(place.peer("sharded")[:], np.arange(2560))


@pytest.mark.parametrize("format", [2, 3])
def test_racing_creators_attributes_and_refreshes(connect, minio, place, format):
    clients = [connect(minio) for _ in range(6)]

    def together(verb, fields):
        for index, client in enumerate(clients):
            client.send(verb, **fields(index))
        return [client.receive()[0] for client in clients]

    together(
        "create",
        lambda i: {"path": "g/a", "shape": (i,), "chunks": (i + 1,), "format": format, "if_exists": OPEN_EXISTING},
    )
    first = place.peer("g/a").shape[0]
    clients[0].call("consolidate", path="")
    assert sorted(together("append", lambda i: {"values": [i]})) == list(range(first, first + 6))
    together("attribute", lambda i: {"path": "g/a", "name": f"n{i}", "json": i})
    together("create", lambda i: {"path": f"g/b{i}", "shape": (1,)})
    group = place.peer(use_consolidated=True)["g"]
    assert sorted(group["a"][first:]) == list(range(6)) and len(group["a"].attrs) == 6 and len(group) == 7


def overtake(connect, proxy, minio, pattern, first, second, **options):
    """Holds a request of the first call on its way, until the whole second call is done."""
    slow, fast = connect(proxy, **options), connect(minio, **options)
    for client in (slow, fast):
        client.call("open", path="")
    proxy.rule = Trap(pattern, hold := Hold(), otherwise=proxy.rule)
    slow.send(**first)
    hold.await_request()
    fast.call(**second)
    hold.let_go()
    slow.receive()


def writing(start, *values):
    return {"verb": "write", "values": values, "start": (start,), "count": (len(values),)}


def appending(*values):
    return {"verb": "append", "values": values}


RACES = {
    "two writes": (writing(0, 7), writing(1, 8), [7, 8, 3]),
    "an append under a write of the edge": (writing(0, 7, 8, 9), appending(4), [7, 8, 9, 4]),
    "a write under an append": (appending(4), writing(0, 7), [7, 2, 3, 4]),
    "a write under one of fill": (writing(0, FILL, FILL, FILL), appending(4), [FILL, FILL, FILL, 4]),
    "fill under a write": (writing(0, 7), writing(0, FILL, FILL, FILL), [7, FILL, FILL]),
}


@pytest.mark.parametrize(
    "options", [{}, {"unchanging": True}, {"single_writer": True}], ids=["default", "unchanging", "control"]
)
@pytest.mark.parametrize("race", RACES)
def test_an_overtaken_change_loses_nothing(connect, proxy, minio, place, race, options):
    first, second, want = RACES[race]
    maker = connect(minio)
    maker.call("create", path="", shape=(3,), chunks=(4,))
    maker.write((0,), [1, 2, 3])
    overtake(connect, proxy, minio, "(PUT|DELETE) .*/c/0$", first, second, **options)
    assert (place.peer()[:].tolist() == want) == ("single_writer" not in options)


def test_control_without_the_lease_an_append_is_lost(connect, proxy, minio, place):
    connect(minio).call("create", path="", shape=(0,), chunks=(4,))
    overtake(connect, proxy, minio, "PUT .*/c/0$", appending(1), appending(2), single_writer=True)
    assert place.peer()[:].tolist() == [1]


def test_control_a_server_that_stops_honouring_conditions_loses_a_write(connect, proxy, minio, place):
    connect(minio).call("create", path="", shape=(2,))
    slow = connect(proxy)
    slow.call("open", path="")
    slow.write((0,), [1, 2])
    proxy.rule = Trap(
        "PUT", lambda request, forward: hold(request.without("if-match"), forward), otherwise=ignoring("if-match")
    )
    hold, fast = Hold(), connect(minio)
    slow.send(**writing(0, 7))
    hold.await_request()
    fast.call("open", path="")
    fast.write((1,), [8])
    hold.let_go()
    slow.receive()
    assert place.peer()[:].tolist() == [7, 2]


@pytest.mark.parametrize("fate", ["killed", "killed, its request landing late", "stopped"])
def test_a_holder_may_stall_at_any_request(connect, proxy, minio, place, fate):
    """The stalled holder's request even lands after its lease has run out, and after the successor's append."""
    successor, want = connect(minio, lease_ms=LEASE_MS), [0]
    successor.call("create", path="", shape=(0,), chunks=(1000,))
    successor.call("append", want)
    for nth in range(9):
        holder, own, others = connect(proxy, lease_ms=LEASE_MS), [100 + nth] * 3, [200 + nth] * 2
        proxy.rule = faithful
        holder.call("open", path="")
        holder.write((0,), [0])
        hold = Hold()
        treat = (lambda request, _, hold=hold: hold(request, lambda _: None)) if fate == "killed" else hold
        proxy.rule = Trap(r"(PUT|DELETE) |GET .*(json|/c/0)$", treat, nth)
        holder.send("append", own)
        hold.await_request()
        holder.process.send_signal(signal.SIGSTOP if fate == "stopped" else signal.SIGKILL)
        position = successor.call("append", others)
        hold.let_go()
        published = position > len(want)
        want += own + others if published else others
        if fate == "stopped":
            holder.process.send_signal(signal.SIGCONT)
            assert holder.receive()[0] == (position - 3 if published else position + 2)
            want += [] if published else own
        assert successor.read((0,), (successor.call("open", path=""),)).tolist() == want
    assert place.peer()[:].tolist() == want


def test_a_stopped_deletion_spares_the_array_that_came_after_it(connect, proxy, minio, place, clock):
    clock.stop()
    deleter, maker = connect(proxy, clock.environment, lease_ms=LEASE_MS), connect(minio)
    maker.call("create", path="a", shape=(4,), chunks=(2,))
    proxy.rule = Trap("list-type", hold := Hold(), nth=1)  # The first listing only shows that it may list.
    deleter.send("delete", path="a")
    hold.await_request()
    deleter.process.send_signal(signal.SIGSTOP)
    maker.call("create", path="a", shape=(4,), chunks=(2,))
    maker.write((0,), [1, 2, 3, 4])
    hold.let_go()
    clock.advance(1)
    deleter.process.send_signal(signal.SIGCONT)
    with pytest.raises(Failure, match="TIMEOUT.*lease"):
        deleter.receive()
    assert place.peer("a")[:].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("version", ["", "version 2\n"])
def test_only_a_lease_of_release_1_0_vouches_for_chunks_without_metadata(connect, minio, place, version):
    lease = f"holder 0123456789abcdef\nterm_ms {LEASE_MS}\nrenewals 0\n{version}"
    place.put({"a/c/0": b"old", "a/.node.__lock": lease.encode()})
    with pytest.raises(Failure, match="EXISTS: a/c/0") if version else contextlib.nullcontext():
        connect(minio).call("create", path="a", shape=(4,), chunks=(2,))
    assert place.keys() == {"zarr.json", "a/c/0" if version else "a/zarr.json"}


@pytest.mark.parametrize("program", ["client", "client-tsan"])
def test_a_slow_holder_keeps_its_lease(connect, proxy, minio, place, clock, program):
    """A holder that the machine stalls for a term rightly loses it. So each look of the waiter waits for a renewal."""
    holder, renewals, renewed = connect(proxy, clock.environment, program, lease_ms=1500), [], threading.Event()

    def note_renewal(request, forward):
        reply = forward(request)
        if request.matches("PUT .*/.node") and "if-match" in request.headers:
            renewals.append(time.monotonic())
            renewed.set()
        return reply

    def await_renewal():
        renewed.clear()
        assert renewed.wait(120)

    def look_after_renewal(request, forward):
        if request.matches("GET .*/.node"):
            await_renewal()
        return forward(request)

    holder.call("create", path="", shape=(0,), chunks=(2,))
    with contextlib.closing(Proxy(minio)) as gate:
        waiter = connect(gate, lock_timeout_ms=2000)
        waiter.call("open", path="")
        gate.rule, proxy.rule = look_after_renewal, Trap("PUT .*/c/3$", hold := Hold(), otherwise=note_renewal)
        holder.send("append", range(16))
        hold.await_request()
        with pytest.raises(Failure, match="TIMEOUT.*not free in time"):
            waiter.call("append", [99])
    while min(np.diff(renewals), default=1) >= 0.75:  # Renewals are less than half a term apart, except after a stall.
        assert len(renewals) < 20
        await_renewal()
    hold.let_go()
    assert holder.receive()[0] == 0 and proxy.count("PUT .*/c/") == 8
    clock.stop()
    assert holder.read((0,), (16,)).tolist() == list(range(16))
    holder.write((0,), [FILL] * 16)
    holder.call("delete", path="")
    assert place.keys() == set()


def test_an_impatient_writer_gets_past_a_dead_holder(connect, proxy, minio, place, clock):
    clock.stop()
    dead, client = connect(proxy, clock.environment, lease_ms=LEASE_MS, attempts=1), connect(minio, lock_timeout_ms=1)
    dead.call("create", path="", shape=(0,))
    proxy.rule = lambda request, forward: (lose_request if request.method == "DELETE" else faithful)(request, forward)
    dead.call("append", [1])
    assert ".node.__lock" in place.keys()
    client.call("open", path="")
    for attempt in itertools.count():
        with contextlib.suppress(Failure):
            assert client.call("append", [2]) == 1
            break
        assert attempt < 100
        time.sleep(0.2)


@pytest.mark.parametrize("where", ["S3", "directory"])
def test_mpi_ranks_write_and_dask_reads(minio, place, tmp_path, where):
    location, environment = place.url if where == "S3" else str(tmp_path / "heat.zarr"), minio.environment()
    # The ranks talk through shared memory, and their launcher over loopback.
    launch = ["mpiexec.mpich", "-launcher", "fork", "-iface", "lo", "-n", "3"]
    environment |= {"UCX_TLS": "self,sm", "UCX_LOG_LEVEL": "error"}
    subprocess.run([*launch, BUILD / "examples/mpi/heat", location], env=environment, check=True, timeout=300)
    step, y, x = np.ogrid[:4, :200, :300]
    want = (step * 1000 + y + x / 512).astype(np.float32)
    options = {"storage_options": minio.storage_options()} if where == "S3" else {}
    heat = xarray.open_zarr(location, consolidated=True, **options).temperature
    assert heat.dims == ("step", "y", "x") and heat.chunks is not None and np.array_equal(heat.compute(), want)
    if where == "S3":
        script = [sys.executable, "examples/mpi/heat.py", location]
        means = subprocess.run(script, env=environment, check=True, capture_output=True).stdout.split()
        assert np.allclose(np.array(means, float), want.mean((1, 2), float))
