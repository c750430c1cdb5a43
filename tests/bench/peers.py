"""zarr-python and tensorstore, at each setting that may be their fastest. Neither caches chunks or syncs unasked."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tensorstore as ts
import zarr
from zarr.buffer.cpu import NDBuffer

ZARR_PYTHON = "zarr-python"
TENSORSTORE = "tensorstore"
PEERS = ZARR_PYTHON, TENSORSTORE

Work = Callable[[], object]
Preparation = Callable[[], Work]


def open_zarr_python(path: Path, threads: int, pipeline: str) -> zarr.Array:
    zarr.config.set(
        {"codec_pipeline.path": f"zarr.core.codec_pipeline.{pipeline}", "codec_pipeline.max_workers": threads}
    )
    return zarr.open_array(path, mode="r+")


def open_tensorstore(path: Path, threads: int, sync: bool = False) -> ts.TensorStore:
    context = {
        "data_copy_concurrency": {"limit": threads},
        "file_io_concurrency": {"limit": threads},
        "file_io_sync": sync,
        "cache_pool": {"total_bytes_limit": 0},
    }
    return ts.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}, "context": context}).result()


def zarr_python_openers(path: Path, threads: int) -> list[Callable[[], zarr.Array]]:
    pipelines = [name for name in ("FusedCodecPipeline", "BatchedCodecPipeline") if has_pipeline(name)]
    return [partial(open_zarr_python, path, threads, name) for name in pipelines]


def has_pipeline(name: str) -> bool:
    return hasattr(zarr.core.codec_pipeline, name)


def holds(path: Path, values: np.ndarray) -> bool:
    return np.array_equal(open_tensorstore(path, 2).read().result(), values)


def readers(path: Path, threads: int, out: np.ndarray) -> Iterator[tuple[str, Preparation]]:
    def zarr_python_into(array: zarr.Array) -> np.ndarray:
        array.get_basic_selection(..., out=NDBuffer.from_numpy_array(out))
        return out

    def tensorstore_into(array: ts.TensorStore) -> np.ndarray:
        ts.array(out, copy=False, write=True).write(array).result()
        return out

    def tensorstore_allocating(array: ts.TensorStore) -> np.ndarray:
        return array.read().result()

    for opener in zarr_python_openers(path, threads):
        yield ZARR_PYTHON, lambda opener=opener: partial(zarr_python_into, opener())
    for read in tensorstore_into, tensorstore_allocating:
        yield TENSORSTORE, lambda read=read: partial(read, open_tensorstore(path, threads))


def writers(path: Path, threads: int, values: np.ndarray) -> Iterator[tuple[str, Preparation]]:
    def tensorstore_direct(array: ts.TensorStore) -> None:
        array.write(values, can_reference_source_data_indefinitely=True).result()

    def tensorstore_in_transaction(array: ts.TensorStore) -> None:
        with ts.Transaction() as transaction:
            tensorstore_direct(array.with_transaction(transaction))

    for opener in zarr_python_openers(path, threads):
        yield ZARR_PYTHON, lambda opener=opener: partial(opener().set_basic_selection, ..., values)
    for write in tensorstore_direct, tensorstore_in_transaction:
        yield TENSORSTORE, lambda write=write: partial(write, open_tensorstore(path, threads))


def box_readers(path: Path, threads: int, boxes: list[tuple], out: np.ndarray) -> Iterator[tuple[str, Preparation]]:
    def one_by_one(array: zarr.Array | ts.TensorStore) -> np.ndarray:
        for index, box in enumerate(boxes):
            out[index] = array[box].read().result() if isinstance(array, ts.TensorStore) else array[box]
        return out

    for opener in zarr_python_openers(path, threads):
        yield ZARR_PYTHON, lambda opener=opener: partial(one_by_one, opener())
    yield TENSORSTORE, lambda: partial(one_by_one, open_tensorstore(path, threads))


def append_with_tensorstore(array: ts.TensorStore, batches: np.ndarray) -> None:
    for batch in batches:
        length = array.shape[0]
        array = array.resize(exclusive_max=[length + len(batch)], expand_only=True).result()
        array[length:].write(batch).result()
