"""The GIL, Ctrl-C, and a fork beside other threads."""

import contextlib
import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import workers
import zarr
import zarrh
from proxy import faithful
from servers import await_truth

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@contextlib.contextmanager
def locked(path):
    """As a writer that has stalled holds it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        yield


def times_open(pid, path):
    count = 0
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += descriptor.samefile(path)
    return count


def interrupted(setup, action, *arguments, when):
    """Sends Ctrl-C to a program whose action would never end, once `when(pid)` holds. It then has to go on."""
    # A shell's background job ignores the signal, and hands that on.
    script = "import signal, sys, zarrh\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += f"{setup}\ntry:\n print(flush=True); {action}\nexcept KeyboardInterrupt:\n print('stopped')"
    with subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            await_truth(lambda: when(process.pid))
            process.send_signal(signal.SIGINT)
            return process.communicate(timeout=25)[0] == b"stopped\n" and process.returncode == 0
        finally:
            process.kill()


def test_ctrl_c_stops_a_long_write(tmp_path):
    setup = "a = zarrh.create_array(sys.argv[1], shape=2**45, chunks=2**20, dtype='u1')"
    assert interrupted(setup, "a[:] = 0", tmp_path, when=lambda _: (tmp_path / ".node.__lock").exists())


@pytest.mark.parametrize(("lock", "action"), [(".node", "a.append([1])"), ("c/0", "a[:] = 1"), ("c/7", "a[:] = 1")])
def test_ctrl_c_stops_a_wait_for_a_lock(lock, action, tmp_path):
    zarrh.create_array(tmp_path, shape=8 << 20, chunks=1 << 20, dtype="u1")
    with locked(path := tmp_path / f"{lock}.__lock"):
        assert interrupted("a = zarrh.open(sys.argv[1])", action, tmp_path, when=lambda pid: times_open(pid, path))
    assert zarr.open_array(tmp_path).shape == (8 << 20,)


def test_ctrl_c_stops_a_wait_for_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a"
        assert interrupted("", "zarrh.open(sys.argv[1])", url, when=lambda _: select.select([server], [], [], 0)[0])


@pytest.mark.parametrize("action", ["a[:]", "a.append(range(8))"])
def test_ctrl_c_stops_every_thread_of_a_call_and_frees_the_lease(action, minio, proxy, bucket_url):
    zarrh.create_array(bucket_url, data=np.arange(1, 9), chunks=1, storage_options=minio.storage_options())
    over = threading.Event()
    proxy.rule = lambda request, forward: (
        None if "/c/" in request.target and over.wait(120) else faithful(request, forward)
    )
    setup = "a = zarrh.open(sys.argv[1], storage_options={'endpoint_url': sys.argv[2]}); a.attrs['probed'] = 1"
    try:
        assert interrupted(setup, action, bucket_url, proxy.endpoint, when=lambda _: proxy.count("/c/"))
    finally:
        over.set()
    # A lease that was left behind would last for 20 s.
    store = zarrh.storage.RemoteStore(bucket_url, storage_options=minio.storage_options(), lock_timeout=10)
    assert zarrh.open(store).append([9]) == (9,)


def test_a_call_releases_the_gil_and_a_users_handler_waits_for_its_end(tmp_path):
    array = zarrh.create_array(tmp_path, shape=0, dtype="i4")
    holding = threading.Event()

    def hold_and_interrupt():
        with locked(path := tmp_path / ".node.__lock"):
            holding.set()
            await_truth(lambda: times_open("self", path) == 2)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.3)

    previous = signal.signal(signal.SIGINT, lambda *_: array.append([2]))
    thread = threading.Thread(target=hold_and_interrupt)
    try:
        thread.start()
        holding.wait()
        array.append([1])
        thread.join()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert array[:].tolist() == [1, 2]


def test_the_end_of_python_does_not_end_a_daemon_thread_under_its_workers():
    script = """
import os, sys, threading, time, types, zarrh
class Last:
    def __del__(self, sleep=time.sleep, exists=os.access, leave=os._exit):
        sleep(0.3)
        leave(7 if exists(self.task, 0) else 1)
a = zarrh.create_array(zarrh.storage.MemoryStore(threads=3), shape=2**45, chunks=2**20, dtype="u1")
thread = threading.Thread(target=a.__setitem__, args=(..., 0), daemon=True)
thread.start()
while len(os.listdir("/proc/self/task")) < 4:
    time.sleep(0.01)
sys.modules["last"] = types.ModuleType("last")
sys.modules["last"].last = Last()
Last.task = f"/proc/self/task/{thread.native_id}"
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert subprocess.run([sys.executable, "-c", script], env=environment, timeout=60).returncode == 7


def test_a_lock_times_out(tmp_path):
    array = zarrh.create_array(zarrh.storage.LocalStore(tmp_path, lock_timeout=0.05), shape=0, dtype="i4")
    with locked(tmp_path / ".node.__lock"), pytest.raises(TimeoutError, match="50 ms"):
        array.append([1])


def test_children_are_forked_while_threads_append():
    array, done, batches = zarrh.create_array(None, shape=0, chunks=50000, dtype="i4"), threading.Event(), []

    def keep_appending():
        while not done.is_set():
            batches.append(array.append(np.ones(10, "i4"))[0])

    threads = [threading.Thread(target=keep_appending) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        assert len(workers.run("fork", 20, workers.append, [(array, batch, 10) for batch in range(20)])) == 20
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert sorted(batches) == list(range(10, len(array) + 1, 10)) and array[:].all()
