import contextlib
import os
import pty
import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(os.environ.get("ZARR_COMMAND") or Path(os.environ.get("BUILD", "build"), "zarr")).resolve()


def shown_on_a_terminal(*arguments):
    """Runs the zarr command with a terminal as its output, and returns all that it printed."""
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([PROGRAM, *arguments], stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        # The text arrives in pieces, and Linux reports its end as an error.
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while piece := terminal.read(4096):
                shown += piece
    assert process.returncode == 0, shown
    return shown


@pytest.fixture
def command():
    """Runs the zarr command and returns its output; for a failure, checks its form and returns the message."""

    def run(*arguments, stdin=b"", status=0, prints=False, **options):
        source = {"input": stdin} if isinstance(stdin, bytes) else {"stdin": stdin}
        result = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, timeout=120, **source, **options)
        assert result.returncode == status, result.stderr
        if status == 0:
            assert result.stderr == b""
            return result.stdout
        assert (result.stdout != b"") == prints
        assert result.stderr.count(b"\n") == 1, result.stderr
        return (result.stdout + result.stderr).decode()

    return run


@pytest.fixture(scope="session")
def killer(tmp_path_factory):
    """A library to preload; see kill_at.c."""
    library = tmp_path_factory.mktemp("killer") / "kill_at.so"
    source = Path(__file__).with_name("kill_at.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    return library
