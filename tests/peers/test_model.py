"""Three libraries take turns at changing a random array. NumPy is the model, and after each turn all must agree."""

import os
import random

import numpy as np
import pytest
import tensorstore as ts
import zarr
from binding import Array, numpy_type
from layouts import create_by_us, create_by_zarr_python, random_layout, random_values

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


class ZarrPython:
    def __init__(self, path, layout):
        self.array, self.dtype = zarr.open_array(path, mode="r+"), numpy_type(layout.dtype)
        self.shape = self.array.shape

    def read(self, slices):
        values = self.array[slices]
        return np.array(
            values.item() if self.dtype.hasobject and np.ndim(values) == 0 and hasattr(values, "item") else values,
            self.dtype,
        )

    def write(self, slices, values):
        self.array[slices] = values[()]

    def append(self, values, axis):
        self.array.append(values, axis)


class TensorStore:
    def __init__(self, path, layout):
        spec = {"driver": "zarr3" if layout.format == 3 else "zarr", "kvstore": {"driver": "file", "path": str(path)}}
        self.array = ts.open(spec, context=ts.Context({"file_io_sync": False})).result()
        self.shape = self.array.shape

    def read(self, slices):
        return self.array[slices].read().result()

    def write(self, slices, values):
        self.array[slices].write(values).result()


def ours(path, layout):
    return Array(path, layout.dtype, len(layout.shape))


def random_slices(rng, shape):
    def one(length):
        start = rng.randint(0, max(length - 1, 0)) // rng.choice([1, 3, 1000])
        return slice(
            start, rng.choice([length, rng.randint(min(start + 1, length), length)]), rng.choice([1, 1, 1, 2, 7])
        )

    return tuple(map(one, shape))


def filled(layout, shape):
    values = np.empty(shape, numpy_type(layout.dtype))
    values.fill(layout.fill)
    return values


def take_turn(rng, array, layout, model):
    """The peers' resizes leave old values beyond the shape, so only ours resizes."""
    action = rng.choice(["write", "write", "append", "resize"])
    if action == "append" and model.ndim and hasattr(array, "append"):
        axis = rng.randrange(model.ndim)
        shape = [
            rng.randint(1, layout.chunks[axis] + 1) if i == axis else length for i, length in enumerate(model.shape)
        ]
        values = random_values(rng, layout.dtype, shape)
        array.append(values, axis)
        return np.concatenate([model, values], axis)
    if action == "resize" and hasattr(array, "resize"):
        resized = filled(layout, [rng.randint(length // 2, length + 5) for length in model.shape])
        kept = (*(slice(min(pair)) for pair in zip(model.shape, resized.shape, strict=True)), ...)
        resized[kept] = model[kept]
        array.resize(resized.shape)
        return resized
    slices = random_slices(rng, model.shape)
    values = random_values(rng, layout.dtype, model[*slices, ...].shape)
    array.write(slices, values)
    model[*slices, ...] = values
    return model


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 300))))
def test_all_agree_with_the_model(seed, tmp_path):
    rng = random.Random(seed)
    layout = random_layout(rng)
    (create_by_us if seed % 2 else create_by_zarr_python)(rng, tmp_path, layout)
    libraries = [ours] + [ZarrPython] * layout.suits_zarr_python + [TensorStore] * layout.suits_tensorstore
    model = filled(layout, layout.shape)
    for turn in range(6):
        writer = ours if turn % 2 == seed // 2 % 2 else rng.choice(libraries[1:])
        model = take_turn(rng, writer(tmp_path, layout), layout, model)
        for reader in libraries[1:] if writer is ours else [ours, ours]:
            array = reader(tmp_path, layout)
            whole = tuple(slice(0, length, 1) for length in model.shape)
            slices = random_slices(rng, model.shape) if reader is ours and rng.random() < 0.5 else whole
            assert tuple(array.shape) == model.shape
            np.testing.assert_array_equal(
                array.read(slices), model[*slices, ...], f"{writer.__name__} wrote, {reader.__name__} read"
            )


@pytest.mark.parametrize("codec", ["lz4", "lz4 bits", "zstd", None])
def test_a_read_that_outgrows_the_caches_is_right_at_every_alignment(tmp_path, codec):
    """Such a read stores whole cache lines in another way than their ends; and large zstd chunks are streamed."""
    values = (np.arange(4100 * 4100, dtype="u4") // 7).astype("u2").reshape(4100, 4100)
    shuffle = "bitshuffle" if codec == "lz4 bits" else "shuffle"
    compressor = {None: None, "zstd": zarr.codecs.ZstdCodec(level=1)}.get(
        codec, zarr.codecs.BloscCodec(cname="lz4", shuffle=shuffle)
    )
    theirs = zarr.create_array(tmp_path, shape=values.shape, chunks=(1500, 150), dtype="u2", compressors=compressor)
    array = Array(tmp_path, "uint16", 2)
    array.write(None, values)
    assert np.array_equal(theirs[:], values)
    padded = np.full((4100, 4101), 7, "u2")
    assert np.array_equal(array.read(into=padded[:, :-1]), values)
    assert (padded[:, -1] == 7).all()
