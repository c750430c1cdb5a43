"""One thread that holds many leases: a group's, under which it makes its changes, and one for each of 21 arrays."""

import itertools
import signal
import threading
import time

import numpy as np
import pytest
import xarray
from client import Failure
from proxy import Hold, Trap, answer, faithful, strict

NODES = ["", *(f"array{number}" for number in range(21))]


def lease_key(node):
    return f"{node}/.node.__lock".lstrip("/")


def acquire_all(client):
    for index, node in enumerate(NODES):
        client.call("acquire", path=node, index=index)


def release_all(client):
    for index in reversed(range(len(NODES))):
        client.call("release", index=index)


def delayed(seconds):
    def rule(request, forward):
        time.sleep(seconds)
        return forward(request)

    return rule


def put_until_renewed(client, proxy, nodes, times):
    proxy.requests.clear()
    for _ in range(300):
        client.call("put", [1], key="chunk", index=0)
        if all(proxy.count(f"PUT .*zarr/{lease_key(node)}") >= times for node in nodes):
            return
    pytest.fail("some lease is never renewed")


@pytest.mark.parametrize("rule", [faithful, strict()], ids=["MinIO", "strict"])
def test_leases_that_expired_are_released_unless_they_were_taken(connect, proxy, minio, place, clock, rule):
    proxy.rule = rule
    clock.stop()
    slow, successor = connect(proxy, clock.environment, lease_ms=1000), connect(minio, lease_ms=4000)
    acquire_all(slow)
    taken = [0, 7, 21]
    for index in taken:
        successor.call("acquire", path=NODES[index], index=index)
    theirs = {lease_key(NODES[index]): place.get(lease_key(NODES[index])) for index in taken}
    clock.advance(2)
    with pytest.raises(Failure, match="TIMEOUT.*lease ran out"):
        slow.call("put", [1], key="chunk", index=0)
    release_all(slow)
    assert {key: place.get(key) for key in place.keys()} == theirs
    for index in taken:
        successor.call("release", index=index)


def test_changes_go_on_when_not_every_lease_can_be_kept(connect, proxy, place, clock):
    """Renewing all takes longer than a quarter of the term, so some lease is always due."""
    client = connect(proxy, clock.environment, lease_ms=2400)
    acquire_all(client)
    proxy.rule = delayed(0.12)
    put_until_renewed(client, proxy, NODES, 2)
    clock.stop()
    proxy.rule = faithful
    release_all(client)
    assert place.keys() == {"chunk"}


def test_a_lease_that_cannot_be_renewed_does_not_starve_the_others(connect, proxy, place, clock):
    client = connect(proxy, clock.environment, lease_ms=2000)
    acquire_all(client)
    refused = f"PUT .*/{lease_key(NODES[-1])}"
    proxy.rule = lambda request, forward: answer(403) if request.matches(refused) else delayed(0.02)(request, forward)
    put_until_renewed(client, proxy, NODES[:-1], 2)
    clock.stop()
    proxy.rule = faithful
    release_all(client)
    assert place.keys() == {"chunk"}


def test_a_release_that_is_held_up_spares_the_next_holder(connect, proxy, minio, place, clock):
    proxy.rule = amazon = strict()
    clock.stop()
    slow, successor, hold = connect(proxy, clock.environment, lease_ms=600), connect(minio), Hold()
    slow.call("acquire", path="", index=0)
    proxy.rule = Trap("DELETE", lambda request, forward: hold(request, lambda held: amazon(held, forward)))
    slow.send("release", index=0)
    hold.await_request()
    successor.call("acquire", path="", index=0)
    hold.let_go()
    slow.receive()
    assert place.keys() == {lease_key("")}
    successor.call("release", index=0)


def test_a_server_that_refuses_a_conditional_release_is_asked_once(connect, proxy, place):
    def plain_removals(request, forward):
        conditional = request.method == "DELETE" and "if-match" in request.headers
        return answer(501, "NotImplemented") if conditional else forward(request)

    proxy.rule = plain_removals
    client = connect(proxy, attempts=1)
    acquire_all(client)
    release_all(client)
    assert place.keys() == set() and proxy.count("DELETE .*/.node") == len(NODES) + 1


def test_a_dataset_writer_that_is_stopped_loses_its_leases_and_no_row(connect, proxy, minio, place, clock):
    clock.stop()
    slow, successor = connect(proxy, clock.environment, lease_ms=3000), connect(minio, lease_ms=8000)
    rows = np.arange(3 * 21).reshape(3, 21)
    assert successor.call("commit", rows[0]) == 0
    proxy.rule = Trap("PUT .*/v7/c/0$", hold := Hold())
    slow.send("commit", rows[2])
    hold.await_request()
    slow.process.send_signal(signal.SIGSTOP)
    assert successor.call("commit", rows[1]) == 1
    hold.let_go()
    clock.advance(4)
    slow.process.send_signal(signal.SIGCONT)
    assert slow.receive()[0] == 2
    dataset = xarray.open_zarr(place.url, storage_options=minio.storage_options(), chunks=None)
    assert np.array_equal([dataset[f"v{number}"] for number in range(21)], rows.T)
    assert not any("__lock" in key for key in place.keys())


def committed(minio, place):
    dataset = xarray.open_zarr(place.url, storage_options=minio.storage_options(), chunks=None)
    return np.transpose([dataset[f"v{number}"] for number in range(21)])


def test_a_commit_takes_each_step_for_all_arrays_at_once(connect, proxy, minio, place):
    """Each request waits for those of the other arrays. The first array's metadata is put alone."""
    client, rows = connect(proxy, program="client-tsan"), np.arange(2 * 21).reshape(2, 21)
    assert client.call("commit", rows[0]) == 0
    steps = {r"PUT .*/v[1-9]\d*/zarr.json$": threading.Barrier(20), r"PUT .*/v\d+/c/0$": threading.Barrier(21)}
    met = []

    def gather(request, forward):
        met.extend(barrier.wait(20) for pattern, barrier in steps.items() if request.matches(pattern))
        return forward(request)

    proxy.rule = gather
    assert client.call("commit", rows[1]) == 1
    assert len(met) == 20 + 21 + 20
    assert np.array_equal(committed(minio, place), rows)


@pytest.mark.parametrize(("key", "puts_allowed", "lands"), [("zarr.json", 0, 0), ("c/0", 0, 0), ("zarr.json", 1, 1)])
def test_one_array_s_failure_leaves_whole_commits(connect, proxy, minio, place, key, puts_allowed, lands):
    """It fails at its fence, at its chunk, or at its shape, which the next writer then completes."""
    client, rows = connect(proxy, attempts=1), np.arange(3 * 21).reshape(3, 21)
    assert client.call("commit", rows[0]) == 0
    puts = itertools.count()

    def refuse(request, forward):
        is_refused = request.matches(f"PUT .*/v7/{key}$") and next(puts) >= puts_allowed
        return answer(403, "AccessDenied") if is_refused else forward(request)

    proxy.rule = refuse
    with pytest.raises(Failure, match=f"v7/{key}"):
        client.call("commit", rows[1])
    assert np.array_equal(committed(minio, place), rows[:1])
    assert connect(minio).call("commit", rows[2]) == 1 + lands
    assert np.array_equal(committed(minio, place), rows if lands else rows[::2])
