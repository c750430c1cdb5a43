"""What the worker's role commit must leave behind, as xarray's default open sees it."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray

IN_FULL = os.environ.get("DATASETS_IN_FULL") == "1"
SIZE = 3
"""The rows in a batch."""
Landings = dict[int, int]
"""The first row of each batch that was acknowledged."""


def landings_of(outputs: Iterable[bytes]) -> Landings:
    numbers = [int(word) for output in outputs for word in output.split()]
    return dict(zip(numbers[::2], numbers[1::2], strict=True))


def whole_batches(store: Path | str, landings: Landings, variables: int, **options: object) -> xarray.Dataset:
    """Checks that the dataset holds whole batches, each once, and the acknowledged ones at their rows."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # As when it finds no consolidated metadata.
        dataset = xarray.open_zarr(store, chunks=None, **options).load()
    time = dataset["time"].values
    batches = time[::SIZE] // SIZE
    assert np.array_equal(time, (batches[:, None] * SIZE + np.arange(SIZE)).ravel())
    assert len(set(batches)) == len(batches)
    assert set(dataset.data_vars) == {f"v{k}" for k in range(variables)}
    for k in range(variables):
        assert np.array_equal(dataset[f"v{k}"].values, 32 * time + k), k
    assert landings.items() <= {batch: SIZE * i for i, batch in enumerate(batches.tolist())}.items()
    return dataset


def expect_last_label(dataset: xarray.Dataset) -> None:
    """The attribute is that of the last commit that had one."""
    labels = [batch for batch in dataset["time"].values[::SIZE] // SIZE if batch % 2 == 0]
    assert dataset.attrs.get("label") == (labels[-1] if labels else None)
