"""The examples on concurrency, and zarr tail --follow."""

import subprocess

import numpy as np
import zarr
from processes import BUILD

EXAMPLES = BUILD / "safety/examples"


def command(*arguments, given=()):
    subprocess.run([BUILD / "zarr", *arguments], input=np.array(given, "<i4").tobytes(), check=True)


def test_many_appenders(crew):
    assert crew.run(EXAMPLES / "many_appenders", crew.directory).output() == b"32000 values\n"
    batches = zarr.open_array(crew.directory / "log")[:].reshape(-1, 100)
    assert np.array_equal(batches[np.argsort(batches[:, 0])].ravel(), np.arange(32000))


def test_one_shard(crew):
    crew.run(EXAMPLES / "one_shard", crew.directory).output()
    tiles = zarr.open_array(crew.directory / "mosaic")
    assert tiles.shards == tiles.shape
    assert np.array_equal(tiles[:], np.arange(1, 17).reshape(4, 4).repeat(64, 0).repeat(64, 1))


def test_live_reader(crew):
    lines = crew.run(EXAMPLES / "live_reader", crew.directory).output().decode().splitlines()
    assert lines == [f"{row}: {row / 2:g}" for row in range(50)]
    assert np.array_equal(zarr.open_array(crew.directory / "temperature")[:], np.arange(50) / 2)


def test_tail_follows_appends_a_shrink_and_a_replacement(crew):
    path = crew.directory
    zarr.create_array(path, shape=(5,), chunks=(4,), dtype="i4")[:] = range(5)
    tail = crew.run(BUILD / "zarr", "tail", path, "--follow", "--rows", "2")
    tail.await_word("3").await_word("4")
    for first in range(5, 20, 3):
        command("append", path, given=range(first, first + 3))
    assert [tail.read_line() for _ in range(15)] == [str(value) for value in range(5, 20)]
    command("resize", path, "--shape", "2")
    assert b"shrank to 2 rows" in tail.child.stderr.readline()
    command("append", path, given=[70])
    tail.await_word("70")
    command("create", path, "--overwrite", "--shape", "0", "--chunks", "9", "--dtype", "int32")
    command("append", path, given=[80, 81])
    tail.await_word("80").await_word("81")
    tail.child.stdout.close()
    assert tail.child.wait(300) == 0
