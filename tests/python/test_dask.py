"""Dask reads and writes without a lock, though its chunks share our shards."""

import dask.array as da
import distributed
import numpy as np
import pytest
import zarr
import zarrh

VALUES = np.random.default_rng(3).integers(1, 1000, (96, 96), dtype="i4")
LAYOUT = {"shape": (96, 96), "chunks": (8, 8), "shards": (48, 48), "dtype": "i4"}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=4, threads_per_worker=2, processes=True, **options) as cluster:
        with distributed.Client(cluster, set_as_default=False) as client:
            yield client


def test_a_cluster_writes_regions_that_share_shards_and_chunks(cluster, location):
    array = zarrh.create_array(**location, **LAYOUT)
    da.store(da.from_array(VALUES, chunks=(10, 13)), array, lock=False, scheduler=cluster)
    np.testing.assert_array_equal(zarr.open_array(**location, mode="r")[:], VALUES)
    np.testing.assert_array_equal(da.from_array(array, chunks=30).compute(scheduler=cluster), VALUES)


def test_the_same_without_our_locks_loses_values(cluster, tmp_path):
    array = zarrh.create_array(zarrh.storage.LocalStore(tmp_path, single_writer=True), **LAYOUT)
    with pytest.raises((AssertionError, zarrh.errors.ZarrError, ValueError, RuntimeError)):
        for attempt in range(50):
            da.store(da.from_array(VALUES + attempt, chunks=(4, 5)), array, lock=False, scheduler=cluster)
            np.testing.assert_array_equal(array[:], VALUES + attempt)


def test_threads_store_into_two_equal_arrays():
    arrays = [zarrh.create_array(None, **LAYOUT) for _ in range(2)]
    source = da.from_array(VALUES, chunks=(10, 13))
    da.store([source, source], arrays, lock=False, scheduler="threads")
    assert [da.from_array(array).sum().compute(scheduler="threads") for array in arrays] == [VALUES.sum()] * 2
