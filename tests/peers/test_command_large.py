"""The command on arrays that do not fit its slabs."""

import resource
import subprocess

import numpy as np
import pytest
import zarr
from conftest import PROGRAM

TIMES, SIDE = 1 << 14, 240


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """944 MB of bytes in chunks that each hold all times, of which a few are stored."""
    array = zarr.create_array(
        tmp_path_factory.mktemp("series"), shape=(TIMES, SIDE, SIDE), chunks=(TIMES, 7, 9), dtype="u1", fill_value=3
    )
    random = np.random.default_rng(5)
    for y, x in (0, 0), (14, 231), (119, 117), (233, 5):
        array[:, y : y + 7, x : x + 9] = random.integers(0, 256, (TIMES, 7, 9), np.uint8)
    return array


def limit_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))


@pytest.mark.parametrize(
    "region, where, limit", [(":", np.s_[:], None), ("5:,1:,2:", np.s_[5:, 1:, 2:], None), (":", np.s_[:], limit_files)]
)
def test_cat_gives_long_chunks_in_order(series, region, where, limit):
    want = series[where].reshape(-1)
    arguments = [PROGRAM, "cat", series.store.root, "--raw", "--region", region]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, preexec_fn=limit) as cat:
        for start in range(0, want.size, 1 << 24):
            assert np.array_equal(np.frombuffer(cat.stdout.read(1 << 24), np.uint8), want[start : start + (1 << 24)])
        assert cat.stdout.read() == b""
    assert cat.returncode == 0
