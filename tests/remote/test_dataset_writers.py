"""Processes that commit to one dataset on MinIO, while lease holders stall and requests fail. xarray judges."""

import contextlib
import os
import random
import signal
import threading
import time
from collections import Counter

import pytest
from commits import IN_FULL, SIZE, expect_last_label, landings_of, whole_batches
from processes import BUILD, Process
from proxy import FAULTS

LEASE_MS = 1000
PATIENCE_PER_BATCH = 30
"""Seconds. A commit to 21 arrays is about 200 requests."""
RACED_BATCHES = int(os.environ.get("DATASET_S3_BATCHES", "1000"))


@pytest.fixture
def start(place):
    with contextlib.ExitStack() as stack:

        def start(server, workers, lease_ms=LEASE_MS, **settings):
            settings |= {"workers": workers, "size": SIZE, "chunk_rows": 100, "labelled": 1, "lease_ms": lease_ms}
            arguments = [f"{name}={value}" for name, value in settings.items()]
            processes = []
            for index in range(workers):
                command = [BUILD / "remote/worker", "commit", place.url, f"index={index}", *arguments]
                processes.append(Process(command, server.environment()))
                stack.callback(processes[-1].stop)
                processes[-1].await_word("ready")
            return processes

        yield start


def check(place, landings, variables, group=None):
    dataset = whole_batches(place.url, landings, variables, group=group, storage_options=place.minio.storage_options())
    expect_last_label(dataset)
    return dataset.sizes["time"] // SIZE


def finish(place, processes, batches, variables, group=None):
    for process in processes:
        process.let_run(batches * PATIENCE_PER_BATCH)
    landings = landings_of([process.output() for process in processes])
    assert len(landings) == batches == check(place, landings, variables, group)


def let_all_go(processes):
    for process in processes:
        process.go()


def stall_the_holder(place, processes, lease_ms):
    """Stops all, and lets one at a time take a step until the lease is held. After its term they go on one by one."""
    running, was_held = [process.child for process in processes if process.child.poll() is None], False
    for child in running:
        child.send_signal(signal.SIGSTOP)
    for child in running:
        while not (was_held := ".node.__lock" in place.keys()) and child.poll() is None:
            child.send_signal(signal.SIGCONT)
            time.sleep(0.01)
            child.send_signal(signal.SIGSTOP)
        if was_held:
            break
    time.sleep(lease_ms / 1000)
    for child in random.sample(running, len(running)):
        child.send_signal(signal.SIGCONT)
        time.sleep(0.1)
    return was_held


def test_8_processes_and_stalled_holders_land_each_batch_once(start, minio, place):
    batches, variables, lease_ms = (RACED_BATCHES, 20, 5 * LEASE_MS) if IN_FULL else (32, 4, 2 * LEASE_MS)
    most_stalls = max(batches // 32, 2)
    processes = start(minio, 8, lease_ms, batches=batches, variables=variables, conditional=1)
    for process in processes:
        process.child.send_signal(signal.SIGSTOP)  # So that they cannot finish before the first stall.
    let_all_go(processes)
    stalls = 0
    while stalls < most_stalls and any(process.child.poll() is None for process in processes):
        stalls += stall_the_holder(place, processes, lease_ms)
        check(place, {}, variables)
    finish(place, processes, batches, variables)
    assert stalls > 0
    print(f"{stalls} holders stalled")


@pytest.mark.parametrize("zarr_format", [2, 3] if IN_FULL else [3])
def test_a_holder_stalls_at_each_put_while_another_commits(start, minio, place, proxy, zarr_format):
    """The second takes over the lease, and completes or drops the first one's commit."""
    settings = {"variables": 1, "format": zarr_format, "batches": 1}
    landings, nth = {}, 0
    while True:
        first = start(proxy, 1, first=4 * nth, conditional=1, **settings)[0]
        second = start(minio, 1, first=4 * nth + 1, **settings)[0]
        puts, stalled = iter(range(1000)), threading.Event()

        def stall(request, forward, first=first, puts=puts, stalled=stalled, nth=nth):
            if request.method == "PUT" and "__lock" not in request.target and next(puts) == nth:
                first.child.send_signal(signal.SIGSTOP)
                reply = forward(request)
                stalled.set()
                return reply
            return forward(request)

        proxy.rule = stall
        first.go()
        while not stalled.wait(0.05) and first.child.poll() is None:
            pass
        landings |= landings_of([second.go().output()])
        check(place, landings, 1)
        first.child.send_signal(signal.SIGCONT)
        landings |= landings_of([first.output()])
        assert check(place, landings, 1) == len(landings)
        if not stalled.is_set():
            break
        nth += 1 if IN_FULL else 2
    assert nth >= 8


@pytest.mark.parametrize(("zarr_format", "path"), [(3, "site/mast"), (2, "")])
def test_conditional_commits_land_once_through_a_faulty_proxy(start, place, proxy, zarr_format, path):
    """With one attempt for each request, every fault reaches the engine."""
    batches, chance, faults = 200 if IN_FULL else 16, random.Random(1), Counter()
    settings = {"batches": batches, "variables": 2, "format": zarr_format, "dataset": path}
    processes = start(proxy, 2, conditional=1, attempts=1, **settings)

    def misbehave(request, forward):
        if request.method != "PUT" or "__lock" in request.target or chance.random() > 0.1:
            return forward(request)
        fault = chance.choice(FAULTS)
        faults[fault.__name__] += 1
        return fault(request, forward)

    proxy.rule = misbehave
    let_all_go(processes)
    finish(place, processes, batches, 2, path or None)
    assert faults["lose_answer"] + faults["fail_after"] > 0
    print(dict(faults))
