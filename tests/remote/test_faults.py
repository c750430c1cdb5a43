"""Behind a faulty proxy, every call is right or a clear error."""

import collections
import itertools
import json
import re
import resource
import socket
import time

import numpy as np
import pytest
from client import FILL, OVERWRITE, UNCOMPRESSED, Failure
from proxy import FAULTS, Hold, Message, Trap, answer, fail_after, faithful, ignoring, lose_answer, unreliable


@pytest.mark.parametrize("fault", FAULTS)
def test_an_append_lands_once_whichever_request_fails(connect, proxy, place, fault):
    client, length = connect(proxy, threads=1), 0
    client.call("create", path="", shape=(0,), chunks=(4,))
    for nth in itertools.count():
        proxy.rule = Trap("", fault, nth)
        assert client.call("append", range(length, length + 3)) == length
        length += 3
        if not proxy.rule.sprung:
            break
    assert nth >= 9 and place.peer()[:].tolist() == list(range(length))
    assert not any("__lock" in key for key in place.keys())


def test_an_answer_that_cannot_be_found_out_is_unknown(connect, proxy, place):
    client = connect(proxy, attempts=2)
    client.call("create", path="", shape=(0,), chunks=(4,))

    def go_down(request, forward):
        proxy.rule = lambda request, forward: answer(503) if request.matches("zarr.json") else forward(request)
        lose_answer(request, forward)

    proxy.rule = Trap("PUT .*zarr.json", go_down, 1)
    with pytest.raises(Failure, match="OUTCOME_UNKNOWN: zarr.json"):
        client.call("append", [1, 2])
    assert place.peer()[:].tolist() == [1, 2]


@pytest.mark.parametrize("fault", [lose_answer, fail_after])
def test_a_release_is_not_repeated_on_the_next_holder(connect, proxy, place, fault):
    client = connect(proxy)
    client.call("create", path="", shape=(0,))

    def hand_on(request, forward):
        reply = fault(request, forward)
        place.put({".node.__lock": b"the next holder"})
        return reply

    proxy.rule = Trap("DELETE", hand_on)
    client.call("append", [1])
    assert place.get(".node.__lock") == b"the next holder"


def test_a_write_whose_answer_is_lost_keeps_what_came_after_it(connect, proxy, minio, place):
    client, other = connect(proxy), connect(minio)
    client.call("create", path="", shape=(4,))
    other.call("open", path="")
    proxy.rule = Trap("PUT", lambda request, forward: (forward(request), other.write((1,), [2]))[1])
    client.write((0,), [1])
    assert place.peer()[:].tolist() == [1, 2, FILL, FILL]


@pytest.mark.parametrize(
    ("attempts", "otherwise"),
    [(8, faithful), (1, faithful), (2, ignoring("range"))],
    ids=["patient", "once", "no ranges"],
)
def test_random_faults(connect, proxy, minio, place, clock, attempts, otherwise):
    clock.stop()
    client = connect(proxy, clock.environment, attempts=attempts, lease_ms=1000, cache_bytes=1 << 20)
    witness = connect(minio)
    dice, outcomes = np.random.default_rng(attempts), collections.Counter()
    client.call("create", path="", shape=(0, 4), chunks=(2, 2), shards=(4, 4))
    model = np.zeros((0, 4), np.int32)
    proxy.rule = unreliable(0.2 if attempts > 1 else 0.04, otherwise)
    for step in range(450):
        if step >= 45 and (attempts == 8 or outcomes["OK"] < step):  # With few attempts, some call has to fail.
            break
        verb = "append" if len(model) == 0 else ["append", "write", "read", "resize", "read"][step % 5]
        row, new, status = int(dice.integers(max(len(model), 1))), np.full((3, 4), step), "OK"
        after = np.concatenate([model, new]) if verb == "append" else model.copy()
        try:
            if verb == "append":
                assert client.call("append", new) == len(model)
            elif verb == "write":
                after[row, 1:] = step
                client.write((row, 1), after[row : row + 1, 1:])
            elif verb == "resize":
                after = np.concatenate([model, np.full((2, 4), FILL)])[: len(model) + int(dice.choice([-1, 2]))]
                client.call("resize", shape=after.shape)
            else:
                assert np.array_equal(client.read((row, 1), model[row:, 1:].shape), model[row:, 1:])
        except Failure as failure:
            status = failure.status
            assert status in ("IO", "OUTCOME_UNKNOWN") and re.search("127.0.0.1|lost|lease", str(failure))
        outcomes[status] += 1
        seen = witness.read((0, 0), (witness.call("open", path=""), 4))
        allowed = [after] if status == "OK" else [model] if status == "IO" and verb != "write" else [model, after]
        assert any(np.array_equal(seen, state) for state in allowed), (step, verb, status)
        model = seen
        if status != "OK":  # The handle may not know of a change that did land.
            proxy.rule, rule = faithful, proxy.rule
            client.call("open", path="")
            proxy.rule = rule
    assert np.array_equal(place.peer()[:], model)
    assert outcomes["OK"] >= (44 if attempts == 8 else 15) and (attempts == 8 or outcomes["OK"] < outcomes.total())


def test_a_failure_is_never_fill(connect, proxy):
    client = connect(proxy, attempts=2)
    client.call("create", path="", shape=(4,), chunks=(4,))
    client.write((0,), [1, 2, 3, 4])
    cases = [
        *((fault, "2 attempts") for fault in FAULTS),
        (lambda *_: answer(404), "HTTP 404$"),
        (lambda *_: answer(403, "AccessDenied"), "HTTP 403"),
        (lambda *_: Message("HTTP/1.1 204 No Content"), "HTTP 204"),
        (lambda *_: answer(200), "no ETag"),
    ]
    for fault, words in cases:
        proxy.rule = lambda request, forward, fault=fault: (fault if request.matches("/c/") else faithful)(
            request, forward
        )
        with pytest.raises(Failure, match=f": c/0: .*{words}"):
            client.read((0,), (4,))
    proxy.rule = lambda request, forward: answer(404, "NoSuchKey") if request.matches("/c/") else forward(request)
    assert client.read((0,), (4,)).tolist() == [FILL] * 4  # The control: only this answer means absence.


def test_a_silent_server_times_out(connect, proxy):
    proxy.rule = lambda *_: time.sleep(300)
    with pytest.raises(Failure, match="IO: zarr.json: .*Timeout.*2 attempts"):
        connect(proxy, attempts=2, timeout_ms=100).call("open", path="")


def test_a_slow_upload_is_no_silence(connect, proxy, place):
    """It trickles for longer than the time-out, though libcurl has taken all of it at once."""
    proxy.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
    proxy.listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    client, values = connect(proxy, timeout_ms=1500), np.arange(60000)
    client.call("create", path="", shape=values.shape, chunks=values.shape, codec=UNCOMPRESSED)
    proxy.bytes_per_second = 80000
    client.write((0,), values)
    assert np.array_equal(place.peer()[:], values)


def test_a_lack_of_descriptors_is_named(connect, proxy):
    client = connect(proxy, attempts=1)
    before = resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE, (3, before[1]))
    with pytest.raises(Failure, match="zarr.json: .*too many open files"):
        client.call("open", path="")
    resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE, before)
    client.call("create", path="", shape=(4,))


@pytest.mark.parametrize("fault", [lose_answer, fail_after])
def test_a_multipart_upload_whose_last_answer_is_lost(connect, proxy, place, fault):
    client, values = connect(proxy, part_bytes=5 << 20), np.arange(3 << 19)
    client.call("create", path="", shape=values.shape, chunks=values.shape, codec=UNCOMPRESSED)
    for count in (len(values), 1):
        values[0] = count
        proxy.rule = Trap("POST .*c/0.uploadId", fault)
        client.write((0,), values[:count])
        assert proxy.rule.sprung and np.array_equal(place.peer()[:], values)


def test_retry_after_is_respected(connect, proxy):
    client = connect(proxy)
    client.call("create", path="", shape=(4,))
    proxy.rule, began = Trap("", lambda *_: answer(429, retry_after="1")), time.monotonic()
    client.call("open", path="")
    assert time.monotonic() - began >= 1


def test_a_group_of_2500_lists_whole(connect, proxy, place):
    group = json.dumps({"zarr_format": 3, "node_type": "group"}).encode()
    names = [f"{number:04} <&+%>" for number in range(2500)]
    place.put({"zarr.json": group} | {f"{name}/zarr.json": group for name in names})
    pages = iter([*FAULTS[:2], faithful, *FAULTS[2:4], faithful, FAULTS[4], faithful])
    otherwise = unreliable(0.004)
    proxy.rule = lambda request, forward: (next(pages) if "list-type" in request.target else otherwise)(
        request, forward
    )
    assert connect(proxy).lines("list", path="") == names
    assert proxy.count("continuation-token") == 5


def test_a_listing_that_is_no_listing_is_an_error(connect, proxy):
    client = connect(proxy)
    client.call("create", path="a", shape=(4,))
    for body in [
        "<html>Please log in</html>",
        "<ListBucketResult><IsTruncated>false</IsTruncated>",
        "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
        "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken></ListBucketResult>",
        "<ListBucketResult><Contents><Key>elsewhere</Key></Contents></ListBucketResult>",
    ]:
        reply = Message("HTTP/1.1 200 OK", {}, body.encode())
        proxy.rule = lambda request, forward, reply=reply: reply if "list-type" in request.target else forward(request)
        with pytest.raises(Failure, match="IO: .*(no valid listing|outside the prefix)"):
            client.call("list", path="")


def test_a_write_says_if_the_array_was_replaced_under_it(connect, proxy, minio):
    client = connect(proxy)
    client.call("create", path="", shape=(4,), chunks=(4,))
    proxy.rule = Trap("PUT", hold := Hold())
    client.send("write", [1, 2, 3, 4], count=(4,))
    hold.await_request()
    connect(minio).call("create", path="", shape=(4,), chunks=(2,), if_exists=OVERWRITE)
    hold.let_go()
    with pytest.raises(Failure, match="STALE"):
        client.receive()


@pytest.mark.parametrize("program", ["client", "client-tsan"])
def test_an_old_handle_writes_nothing_into_a_new_array(connect, proxy, minio, place, program):
    client = connect(proxy, program=program)
    client.call("create", path="", shape=(40,), chunks=(4,))
    client.write((0,), range(40))
    other = connect(minio)
    other.call("create", path="", shape=(40,), chunks=(5,), if_exists=OVERWRITE)
    other.write((0,), range(100, 140))
    proxy.requests.clear()
    for start, values in [(0, range(40)), (0, [FILL] * 40), (1, [1]), (1, range(20)), (39, [1, 2])]:
        with pytest.raises(Failure, match="STALE"):
            client.write((start,), values)
    assert proxy.count("^(PUT|DELETE)") == 0 and place.peer()[:].tolist() == list(range(100, 140))


def test_a_write_may_reach_rows_that_its_handle_has_not_seen(connect, minio, place):
    client, other = connect(minio), connect(minio)
    client.call("create", path="", shape=(0,), chunks=(2,))
    other.call("open", path="")
    other.call("append", range(5))
    client.write((2,), [7, 8, 9])
    with pytest.raises(Failure, match="RANGE"):
        client.write((4,), [1, 2])
    assert place.peer()[:].tolist() == [0, 1, 7, 8, 9]


def test_every_allocation_may_fail(connect, minio, place):
    client, length = connect(minio), 0
    client.call("create", path="a", shape=(0,), chunks=(2,), shards=(4,))
    for number in itertools.count(1):
        try:
            client.call("open_store", url=place.url, threads=1, failing_allocation=number)
            assert client.call("open", path="a") == length
            client.call("append", [length])
            length += 1
            assert client.read((length - 1,), (1,)) == [length - 1]
            assert client.lines("list", path="") == ["a"]
        except Failure as failure:
            assert failure.status in ("MEMORY", "OUTCOME_UNKNOWN"), str(failure)
            length += failure.status == "OUTCOME_UNKNOWN"
        if client.call("allocations") < number:
            break
    assert number > 100 and place.peer("a")[:].tolist() == list(range(length))
    assert not any(".node" in key for key in place.keys())
