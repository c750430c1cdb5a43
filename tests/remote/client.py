"""Drives client.c."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
FILL = -1
OPEN_EXISTING, OVERWRITE = 1, 2
UNCOMPRESSED, ZSTD = 1, 2

Field = int | str | Path | tuple[int, ...] | list[int]


class Failure(Exception):
    def __init__(self, status: str, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status.removeprefix("ZARR_ERR_")


def spell(value: Field) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return str(int(value) if isinstance(value, bool) else value)


class Clock:
    """The clock of the clients that get `environment`. Once it is stopped, only their own pauses and `advance` move it,
    so no lease or key runs out because the machine is busy. Set it only while those clients are idle or stopped."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self.path, self.environment, self.nanoseconds = path, {"TEST_CLOCK": str(path)}, 0

    def stop(self) -> None:
        self.nanoseconds = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        self.advance(0)

    def advance(self, seconds: int) -> None:
        assert self.nanoseconds != 0, "it is running"
        self.nanoseconds += seconds * 10**9
        with self.path.open("r+b") as file:
            file.write(self.nanoseconds.to_bytes(8, sys.byteorder))


class Client:
    def __init__(self, environment: dict[str, str], program: str = "client") -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([BUILD / "remote" / program], stdin=pipe, stdout=pipe, env=environment)
        self.busy = False

    def send(self, verb: str, values: object = (), **fields: Field) -> None:
        data = np.asarray(values, np.int32).tobytes()
        line = "\t".join([verb, f"size={len(data)}", *(f"{name}={spell(value)}" for name, value in fields.items())])
        self.process.stdin.write(line.encode() + b"\n" + data)
        self.process.stdin.flush()
        self.busy = True

    def receive(self) -> tuple[int, bytes]:
        """Gives the answer's number and bytes, or raises Failure."""
        status, number, size, message = self.process.stdout.readline().decode().rstrip("\n").split("\t", 3)
        data = self.process.stdout.read(int(size))
        self.busy = False
        if status != "ZARR_OK":
            raise Failure(status, message)
        return int(number), data

    def call(self, verb: str, values: object = (), **fields: Field) -> int:
        self.send(verb, values, **fields)
        return self.receive()[0]

    def lines(self, verb: str, **fields: Field) -> list[str]:
        self.send(verb, **fields)
        return self.receive()[1].decode().splitlines()

    def read(self, start: Field, count: Field, step: Field = ()) -> np.ndarray:
        self.send("read", start=start, count=count, step=step)
        return np.frombuffer(self.receive()[1], np.int32).reshape(count)

    def write(self, start: Field, values: object) -> None:
        self.call("write", values, start=start, count=np.shape(values))

    def close(self) -> None:
        """An idle client must end cleanly: the sanitizers report leaks then."""
        if self.busy:
            self.process.kill()
        self.process.stdin.close()
        status = self.process.wait()
        self.process.stdout.close()
        assert self.busy or status == 0
