"""The failures that users of zarr-python reported, at their sizes, with no lock of the user's. zarr-python reads the
results. BILLION=1 gives the many arrays their billion values, in place of a hundredth."""

import os

import numpy as np
import pytest
import workers
import xarray
import zarr
import zarrh

pytestmark = [
    pytest.mark.parametrize("method", ["fork", "spawn"]),
    pytest.mark.filterwarnings("ignore:This process .* is multi-threaded"),  # The threads are zarr-python's.
]


def test_workers_write_planes_through_the_parents_handle(method, location):
    array = zarrh.open_group(**location).create_array("a", shape=(5, 1024, 1024), chunks=(1, 1024, 1024), dtype="f4")
    planes = np.random.default_rng(1).random(array.shape, dtype="f4")
    workers.run(method, 5, workers.write, [(array, i, planes[i]) for i in range(5)])
    np.testing.assert_array_equal(zarr.open_group(**location, mode="r")["a"][:], planes)
    np.testing.assert_array_equal(array[:], planes)
    array[0, 0, 0] = 7
    assert zarr.open_group(**location, mode="r")["a"][0, 0, 0] == 7


@pytest.mark.parametrize("reopen", [False, True])
def test_workers_read_after_the_parent_used_threads(method, reopen, tmp_path):
    values = np.random.default_rng(2).random((10000, 20))
    group = zarrh.open_group(zarrh.storage.LocalStore(tmp_path, threads=20))
    array = group.create_array("values", data=values, compressors=zarrh.codecs.BloscCodec(cname="lz4"))
    tasks = [(str(tmp_path) if reopen else array, 100 * i, 100 * (i + 1)) for i in range(99)]
    results = workers.run(method, 5, workers.read, [*tasks, (array, 0, 10000)])
    assert len(results) == 100 and all(np.array_equal(got, values[first:end]) for first, end, got in results)
    np.testing.assert_array_equal(array[:], values)


def batches_after_appending(method, path, batches, size, **settings):
    array = zarrh.create_array(zarrh.storage.LocalStore(path, **settings), shape=(0,), dtype="int32")
    workers.run(method, min(32, batches), workers.append, [(array, batch, size) for batch in range(batches)])
    rows = zarr.open_array(path, mode="r")[:].reshape(-1, size)
    assert (rows == rows[:, :1] + np.arange(size)).all()
    return sorted((rows[:, 0] // size).tolist())


@pytest.mark.parametrize(("batches", "size"), [(10, 100), (1000, 1000)])
def test_every_append_is_there_once_and_whole(method, batches, size, tmp_path):
    assert batches_after_appending(method, tmp_path, batches, size) == list(range(batches))


def test_without_locks_appends_are_lost(method, tmp_path):
    with pytest.raises((AssertionError, zarrh.errors.ZarrError, RuntimeError, ValueError)):
        for attempt in range(50):  # Until two appends overlap.
            path = tmp_path / str(attempt)
            assert batches_after_appending(method, path, 1000, 1000, single_writer=True) == list(range(1000))


def test_workers_open_or_create_many_arrays_and_append(method, tmp_path):
    arrays, tasks, size = (100, 100, 100000) if os.environ.get("BILLION") else (100, 32, 3125)
    workers.run(method, 32, workers.append_to_many, [(str(tmp_path), task, arrays, size) for task in range(tasks)])
    for number in range(arrays):
        rows = zarr.open_array(tmp_path / f"many/{number}", mode="r")[:].view("uint16").reshape(-1, size)
        expected = [workers.batch_of(number, task, size) for task in range(tasks)]
        assert np.array_equal(rows[np.argsort(rows[:, 0])], expected)


@pytest.mark.parametrize("shard", [20, 30, 90])
def test_a_worker_reads_every_chunk_of_shards_in_memory(method, shard):
    array = zarrh.create_array(zarrh.storage.MemoryStore(), data=np.arange(100), chunks=(10,), shards=(shard,))
    ((_, _, got),) = workers.run(method, 1, workers.read, [(array, 0, 100)])
    assert got.tolist() == list(range(100))


def test_workers_write_different_chunks_of_one_shard(method, location):
    array = zarrh.create_array(**location, shape=(640,), chunks=(10,), shards=(640,), dtype="int32")
    workers.run(method, 8, workers.write, [(array, slice(10 * i, 10 * i + 10), i + 1) for i in range(64)])
    np.testing.assert_array_equal(zarr.open_array(**location, mode="r")[:], np.arange(1, 65).repeat(10))


def test_workers_assign_through_index_lists_in_the_same_chunks(method, tmp_path):
    array = zarrh.create_array(tmp_path, shape=(640,), chunks=(100,), dtype="int32")
    workers.run(method, 8, workers.write, [(array, list(range(i, 640, 64)), i + 1) for i in range(64)])
    np.testing.assert_array_equal(zarr.open_array(tmp_path, mode="r")[:], np.tile(np.arange(1, 65), 10))


def test_a_reader_follows_a_writer_that_recreates_the_group(method, tmp_path):
    counts = dict(workers.run(method, 2, workers.live, [("writer", str(tmp_path)), ("reader", str(tmp_path))]))
    assert counts["writer"] == 10 and counts["reader"] > 0
    assert zarr.open_group(tmp_path, mode="r")["words"][:].tolist() == [f"word {step}" for step in range(60)]


def test_workers_append_to_a_dataset(method, tmp_path):
    dataset = zarrh.create_dataset(tmp_path, {"time": "int64", "level": "float32", "note": str}, chunk_rows=7)
    workers.run(method, 8, workers.commit, [(dataset, batch) for batch in range(200)])
    table = xarray.open_zarr(tmp_path, chunks=None).sortby("time")
    assert table.time.values.tolist() == list(range(400))
    assert table.level.values.tolist() == [sign * batch for batch in range(200) for sign in (1, -1)]
    assert table.note.values.tolist() == [f"{letter}{batch}" for batch in range(200) for letter in "ab"]
