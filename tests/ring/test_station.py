"""The whole way: firmware on QEMU's micro:bit, reset at random; a bad serial line; zarr ingest; xarray."""

import contextlib
import os
import random
import re
import select
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import numpy as np
import xarray

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
ROWS, RESETS = 1500, 25
FAULTS = ("dropped", "doubled", "damaged")


def spoil(data, chance, counts):
    """Drops, doubles and damages pieces of what a line carries."""
    for at in range(0, len(data), 24):
        piece = data[at : at + 24]
        fate = chance.choices(["passed", *FAULTS], [3000 / len(piece), 1, 1, 1])[0]
        counts[fate] += 1
        damaged = bytes([piece[0] ^ 1 << chance.randrange(8)]) + piece[1:]
        yield {"passed": piece, "dropped": b"", "doubled": piece * 2, "damaged": damaged}[fate]


@contextlib.contextmanager
def running(*arguments, **options):
    with subprocess.Popen(arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_every_acknowledged_row_arrives_once(tmp_path):
    dataset, chance, counts = tmp_path / "station.zarr", random.Random(1), Counter()
    (line, its_line), (monitor, its_monitor) = socket.socketpair(), socket.socketpair()
    qemu = ["qemu-system-arm", "-M", "microbit", "-display", "none", "-kernel", BUILD / "ring/station.elf"]
    qemu += ["-semihosting-config", "enable=on,target=native"]
    for name, end in (("serial", its_line), ("monitor", its_monitor)):
        qemu += ["-chardev", f"socket,id={name},fd={end.fileno()}", f"-{name}", f"chardev:{name}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    console, received, deadline = b"", 0, time.monotonic() + 300
    # A reset is asked for when a given row has been logged, and so strikes wherever the firmware has come by then.
    resets = sorted(chance.sample(range(ROWS), RESETS), reverse=True)
    with (
        running(*qemu, pass_fds=[its_line.fileno(), its_monitor.fileno()], stderr=subprocess.PIPE, **pipes) as board,
        running(BUILD / "zarr", "ingest", dataset, "--reply", "--no-sync", **pipes) as gateway,
    ):
        replies = b""
        while received < ROWS or not all(counts[fate] for fate in FAULTS):
            assert time.monotonic() < deadline and board.poll() is None and gateway.poll() is None, console[-500:]
            for source in select.select([line, monitor, board.stderr, gateway.stdout], [], [], 1)[0]:
                data = os.read(source.fileno(), 65536)
                if source is line:
                    gateway.stdin.write(b"".join(spoil(data, chance, counts)))
                elif source is gateway.stdout:
                    line.sendall(b"".join(spoil(data, chance, counts)))
                    replies += data
                    received = int.from_bytes(replies[len(replies) // 22 * 22 - 22 :][9:15], "little")
                elif source is board.stderr:
                    console += data
            if resets and console.count(b"\n") > resets[-1]:
                resets.pop()
                monitor.sendall(b"system_reset\n")
        board.kill()
        gateway.stdin.close()
        assert gateway.wait(60) == 0
        console += board.stderr.read()

    logged = np.array(re.findall(rb"logged (\d+) at (\d+) ms\n", console), dtype=int)
    found = xarray.open_zarr(dataset, chunks=None, decode_timedelta=False)
    sample = np.arange(found.sizes["sample"])
    assert len(sample) >= ROWS and np.array_equal(found["sample"], sample) and found.attrs["ring_lost_rows"] == 0
    assert np.array_equal(found["pressure"], 990 + sample % 40)
    assert np.allclose(found["temperature"], np.where(sample % 50, 20 + sample % 300 / 100, np.nan), equal_nan=True)
    # The uptime tells a row from one that was logged again under its number.
    assert (np.diff(logged[:, 0]) > 0).all()
    arrived = logged[logged[:, 0] < len(sample)]
    assert len(arrived) >= len(sample) - RESETS and np.array_equal(found["uptime"].values[arrived[:, 0]], arrived[:, 1])
    reboots = int((np.diff(found["uptime"].values.astype(int)) < 0).sum())
    print(f"\n{len(sample)} rows, {reboots} reboots seen in them; pieces on the line: {dict(counts)}")
    assert reboots >= 5
