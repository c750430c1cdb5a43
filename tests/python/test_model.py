"""Random indexing, writes, appends and resizes equal NumPy's, and zarr-python reads the result. SEEDS= counts them."""

import os
import pickle

import numpy as np
import pytest
import zarr
import zarrh
from zarrh.codecs import BloscCodec, GzipCodec, ZstdCodec

TYPES = ["?", "i1", "u2", ">i4", "u8", "f2", "f4", ">f8", "c8", "M8[s]", "m8[ms]", "U3", "S4", str, bytes, "i2,f8"]
WORDS = ["", "a", "né", '"\\', "日本"]
pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")


def random_values(random, shape, dtype):
    numbers = random.integers(0, 100, shape) * (random.random() < 0.9)
    if dtype.kind in "TU":
        return np.array(WORDS, dtype)[numbers % len(WORDS), ...]
    if dtype.kind in "OS":
        return np.array([b"", b"\xff", b"a\0b"], dtype)[numbers % 3, ...]
    return np.asarray(numbers % 2 if dtype.kind == "b" else numbers).astype(dtype)


def random_slice(random, length):
    start, stop = (None if random.random() < 0.4 else int(random.integers(-length - 2, length + 3)) for _ in "ab")
    return slice(start, stop, [None, None, 1, 2, 5, -1, -3][random.integers(7)])


def random_term(random, length, kinds, list_shape=None):
    kind = random.choice(kinds) if length else "slice"
    if kind == "slice":
        return random_slice(random, length)
    if kind == "integer":
        return [int, np.int64][random.integers(2)](random.integers(-length, length))
    if kind == "mask":
        return random.random(length) < 0.5
    positions = random.integers(-length, length, list_shape or random.integers(0, 6))
    return positions.tolist() if random.random() < 0.5 else positions


def random_key(random, shape):
    """As NumPy takes it, with new axes, an ellipsis, and arrays that broadcast."""
    if shape and random.random() < 0.1:
        return (random.random(shape[: random.integers(1, len(shape) + 1)]) < 0.4,)
    kinds = ["slice", "slice", "integer"] + ["list", "list"] * (random.random() < 0.5)
    key = [random_term(random, length, kinds, [(3,), (2, 1), (1,)][random.integers(3)]) for length in shape]
    if random.random() < 0.4:
        first = random.integers(len(key) + 1)
        key[first : random.integers(first, len(key) + 1)] = [...]
    else:
        key = key[: random.integers(len(key) + 1)] if random.random() < 0.3 else key
    if random.random() < 0.2:
        key.insert(random.integers(len(key) + 1), None)
    return tuple(key)


def random_orthogonal_key(random, shape):
    """Also the same selection for NumPy."""
    key = tuple(random_term(random, length, ["slice", "integer", "list", "mask"]) for length in shape)
    lists = [np.arange(length)[term] for term, length in zip(key, shape, strict=True)]
    grids = iter(np.ix_(*(positions for positions in lists if positions.ndim)))
    return key, tuple(next(grids) if positions.ndim else positions for positions in lists)


def assigned_values(random, shape, dtype):
    """Of that shape, or one that broadcasts to it; in any memory layout."""
    if random.random() < 0.3:
        shape = [1 if random.random() < 0.3 else length for length in shape[random.integers(len(shape) + 1) :]]
    values = random_values(random, shape, dtype)
    if dtype.kind in "iuf" and random.random() < 0.3:
        values = values.astype(random.choice(["u1", ">i8", "f8"]))
    if values.ndim and random.random() < 0.4:
        return [np.asfortranarray(values), values[::-1], np.repeat(values, 2, -1)[..., ::2]][random.integers(3)]
    return values.tolist() if dtype.kind in "iufTO" and values.size and random.random() < 0.2 else values


def new_array(random, path):
    shape = tuple(random.integers(0 if random.random() < 0.1 else 1, 9, random.integers(0, 4)).tolist())
    layout = {"dtype": TYPES[random.integers(len(TYPES))], "zarr_format": int(random.choice([2, 3, 3]))}
    layout["chunks"] = tuple(random.integers(1, 5, len(shape)).tolist())
    layout["compressors"] = ["auto", None, ZstdCodec(), GzipCodec(level=1), BloscCodec(cname="lz4")][random.integers(5)]
    if layout["zarr_format"] == 2:
        layout["order"] = random.choice(["C", "F"]) if layout["dtype"] not in (str, bytes) else "C"
    elif shape and random.random() < 0.5:
        layout["shards"] = tuple(side * int(random.integers(1, 4)) for side in layout["chunks"])
    array = zarrh.create_array(zarrh.storage.LocalStore(path, sync=False), shape=shape, **layout)
    return array, filled(array, shape)


def filled(array, shape):
    model = np.empty(shape, array.dtype)
    model[...] = array.fill_value
    return model


def assert_same(got, expected):
    assert type(got) is type(expected) or np.ndim(expected) == 0
    assert np.shape(got) == np.shape(expected)
    assert getattr(got, "dtype", None) == getattr(expected, "dtype", None) or np.ndim(expected) == 0
    assert np.asarray(got).tolist() == np.asarray(expected).tolist()


def index_step(random, array, model):
    if random.random() < 0.3:
        (key, numpy_key), indexed = random_orthogonal_key(random, model.shape), array.oindex
    else:
        key = numpy_key = random_key(random, model.shape)
        indexed = array
    try:
        got = indexed[key]
    except IndexError as error:
        assert "use oindex" in str(error) and sum(np.ndim(term) > 0 for term in key) == 1
        return
    assert_same(got, model[numpy_key])
    values = assigned_values(random, np.shape(got), array.dtype)
    indexed[key] = values
    # Through flat positions, for which NumPy defines that the last of two values wins.
    positions = np.arange(model.size).reshape(model.shape)[numpy_key]
    for position, value in zip(
        np.ravel(positions), np.broadcast_to(np.asarray(values, model.dtype), np.shape(got)).flat, strict=True
    ):
        model.reshape(-1)[position] = value


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 150))))
def test_an_array_behaves_as_numpys(seed, tmp_path):
    random = np.random.default_rng(seed)
    array, model = new_array(random, tmp_path)
    for _ in range(25):
        choice = random.random() if model.ndim else 1
        if choice < 0.15:
            axis = int(random.integers(-model.ndim, model.ndim))
            shape = list(model.shape)
            shape[axis] = random.integers(0, 4)
            rows = random_values(random, shape, array.dtype)
            model = np.ascontiguousarray(np.concatenate([model, rows], axis))
            assert array.append(np.asfortranarray(rows) if choice < 0.05 else rows, axis) == model.shape
        elif choice < 0.2:
            old, model = model, filled(array, random.integers(1, 9, model.ndim))
            kept = tuple(slice(min(pair)) for pair in zip(old.shape, model.shape, strict=True))
            model[kept] = old[kept]
            array.resize(model.shape)
        elif choice < 0.25:
            array = pickle.loads(pickle.dumps(array))
        else:
            index_step(random, array, model)
        assert_same(np.asarray(array), model)
    theirs = zarr.open_array(tmp_path, mode="r")
    assert (
        theirs.chunks,
        theirs.shards,
        theirs.dtype.newbyteorder("=") if model.dtype.kind != "T" else theirs.dtype,
    ) == (array.chunks, array.shards, array.dtype)
    assert np.asarray(theirs[...]).tolist() == model.tolist()
