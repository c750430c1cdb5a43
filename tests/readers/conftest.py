import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def example():
    """Runs an example and returns its output; for a failure, its message."""

    def run(name, *arguments, status=0):
        program = Path(os.environ.get("BUILD", "build"), "examples", name)
        result = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, timeout=120)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run
