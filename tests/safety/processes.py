"""Starts the workers of a scenario, natively or under Wine, and keeps them in step."""

import contextlib
import os
import select
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
UNDER_WINE = os.environ.get("UNDER_WINE") == "1"
PATIENCE = 300
"""Seconds after which a process counts as hung."""


class Process:
    def __init__(self, command: Sequence[str | Path], environment: dict[str, str] | None = None) -> None:
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, process_group=0, env=environment
        )

    def read_line(self) -> str:
        if not select.select([self.child.stdout], [], [], PATIENCE)[0]:
            raise TimeoutError(self.child.args)
        return self.child.stdout.readline().decode().rstrip("\n")

    def await_word(self, word: str) -> "Process":
        line = self.read_line()
        assert line == word, self.child.stderr.read().decode() if line == "" else line
        return self

    def go(self) -> "Process":
        self.child.stdin.write(b"\n")
        return self

    def let_run(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(seconds)

    def output(self, given: bytes = b"") -> bytes:
        """Waits for the end. A failure raises WorkerFailed."""
        out, errors = self.child.communicate(given, PATIENCE)
        if self.child.returncode != 0:
            raise WorkerFailed(errors.decode(errors="replace"))
        return out

    def numbers(self, given: bytes = b"") -> list[int]:
        return [int(word) for word in self.output(given).split()]

    def stop(self) -> None:
        if self.child.poll() is None:
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()
        for stream in (self.child.stdin, self.child.stdout, self.child.stderr):
            stream.close()


class WorkerFailed(Exception):
    pass


class Crew:
    """The processes of one test, which all work on one directory."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.processes: list[Process] = []

    def run(self, *command: str | Path) -> Process:
        self.processes.append(Process(command))
        return self.processes[-1]

    def worker(self, role: str, **settings: int | str) -> Process:
        arguments = [f"{name}={int(value) if isinstance(value, bool) else value}" for name, value in settings.items()]
        if UNDER_WINE:
            return self.run("wine", BUILD / "safety/worker.exe", role, f"Z:{self.directory}", *arguments)
        return self.run(BUILD / "safety/worker", role, self.directory, *arguments)

    def stop(self) -> None:
        for process in self.processes:
            process.stop()


def start_together(processes: Sequence[Process]) -> None:
    for process in processes:
        process.await_word("ready")
    for process in processes:
        process.go()


def overtake(first: Process, second: Process, protected: bool) -> None:
    """Lets `second` run while `first` is held in the midst of a change.

    Unprotected, it runs to its end, so the damage is certain. Protected, it waits for a lock, and the result must be
    right however long it is given.
    """
    second.await_word("ready")
    first.await_word("ready").go().await_word("held")
    second.go().let_run(0.3 if protected else PATIENCE)
    first.go()
