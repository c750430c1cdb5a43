"""What the worker's role append-to-many must leave behind."""

from pathlib import Path

import numpy as np
import zarr


def expected_bits(array: int, batch: int, arrays: int, size: int) -> np.ndarray:
    numbers = (np.arange(size, dtype=np.uint32) + np.uint32((batch * arrays + array) * size)) * np.uint32(2654435761)
    bits = ((numbers ^ numbers >> 15) * np.uint32(2246822519) >> 16 & 0xBFFF).astype(np.uint16)
    bits[0] = batch
    return bits


def count_whole_batches(directory: Path, arrays: int, batches: int, size: int) -> int:
    """Reads with zarr-python. A batch counts if it is there exactly once, and whole."""
    whole = 0
    for array in range(arrays):
        stored = zarr.open_array(directory / "many" / str(array), mode="r")[:].view(np.uint16).reshape(-1, size)
        for batch in range(batches):
            rows = stored[stored[:, 0] == batch]
            whole += len(rows) == 1 and np.array_equal(rows[0], expected_bits(array, batch, arrays, size))
    return whole
