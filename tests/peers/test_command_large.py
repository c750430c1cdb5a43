"""The command on arrays that do not fit its slabs."""

import io
import resource
import subprocess

import numcodecs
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


@pytest.fixture(scope="module")
def volume():
    return np.random.default_rng(6).integers(0, 50, (1, 100, 400, 500), "<u2")


def store_in_blosc(path, values, chunks, zarr_format=3):
    codec = zarr.codecs.BloscCodec(cname="lz4", blocksize=1 << 15) if zarr_format == 3 else numcodecs.Blosc()
    zarr.create_array(path, data=values, chunks=chunks, compressors=codec, zarr_format=zarr_format)


@pytest.mark.parametrize(
    "chunks, zarr_format",
    [((1, 100, 64, 64), 3), ((1, 64, 256, 256), 3), ((1, 70, 90, 110), 3), ((1, 100, 256, 128), 2)],
    ids=["blocks of layers", "layers of blocks", "blocks across layers", "v2"],
)
def test_cat_cuts_blosc_chunks_between_their_blocks(command, tmp_path, volume, chunks, zarr_format):
    store_in_blosc(tmp_path, volume, chunks, zarr_format)

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (24 << 20, 24 << 20))  # A whole row of chunks would not fit.

    assert command("cat", tmp_path, "--raw", "--threads", 1, preexec_fn=limit_memory) == volume.tobytes()
    for threads in 2, 7:
        assert command("cat", tmp_path, "--raw", "--threads", threads) == volume.tobytes()
        some = command("cat", tmp_path, "--npy", "--region", ":,5::2,1:", "--threads", threads)
        assert np.array_equal(np.load(io.BytesIO(some)), volume[:, 5::2, 1:])


def test_threads_print_nothing_after_a_damaged_slab(tmp_path, volume):
    store_in_blosc(tmp_path, volume, (1, 10, 400, 500))
    for later in "4", "9":
        (tmp_path / "c/0" / later / "0/0").write_bytes(b"damage")
    result = subprocess.run([PROGRAM, "cat", tmp_path, "--raw", "--threads", "4"], capture_output=True)
    assert result.returncode == 1
    assert b"c/0/4/0/0" in result.stderr and result.stderr.count(b"\n") == 1
    assert 0 < len(result.stdout) <= volume[:, :40].nbytes
    assert volume.tobytes().startswith(result.stdout)
