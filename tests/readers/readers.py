"""Runs the readers that live outside this interpreter."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np


def gdal_reads(path: Path) -> dict[str, dict]:
    """The arrays at or directly below `path`, by name. GDAL must have nothing to complain of."""
    result = subprocess.run([os.environ["GDALMDIMINFO"], "-detailed", "-nopretty", path], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    return json.loads(result.stdout)["arrays"]


def zarr_2_reads(path: Path, metadata: str = "consolidated") -> dict[str, np.ndarray]:
    """The same from zarr-python 2, through the group's consolidated metadata or the arrays' "own"."""
    script, saved = Path(__file__).with_name("read_v2.py"), path.with_suffix(".npz")
    subprocess.run([os.environ["PYTHON_ZARR2"], "-W", "error::UserWarning", script, path, saved, metadata], check=True)
    with np.load(saved, allow_pickle=False) as arrays:
        return dict(arrays)
