"""Rectilinear grids against zarr-python, and which chunks are stored."""

import itertools
import json
import random

import numpy as np
import pytest
import zarr
from binding import Array, Lengths
from test_model import random_slices

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


@pytest.fixture(autouse=True)
def rectilinear_chunks():
    with zarr.config.set({"array.rectilinear_chunks": True}):
        yield


def stored_cells(model, edges, part):
    """The start and count of each cell that holds something other than 0, and that `part` touches."""
    touched = np.zeros(model.shape, bool)
    touched[part] = True
    spans = [
        itertools.pairwise(np.minimum([0, *np.cumsum(axis)], n).tolist())
        for axis, n in zip(edges, model.shape, strict=True)
    ]
    for cell in itertools.product(*spans):
        box = tuple(slice(*span) for span in cell)
        if model[box].any() and touched[box].any():
            yield tuple(start for start, _ in cell), tuple(stop - start for start, stop in cell)


@pytest.mark.parametrize("seed", range(40))
def test_random_rectilinear_arrays(tmp_path, seed):
    rng, rank, sharded = random.Random(seed), 1 + seed % 3, seed % 4 == 3
    inner = [rng.randint(1, 3) if sharded else 1 for _ in range(rank)]
    edges = [[unit * rng.choice([1, 1, 2, 5]) for _ in range(rng.randint(2, 6))] for unit in inner]
    edges[0][0] += 6 * inner[0]
    shape = tuple(sum(axis) for axis in edges)
    if seed % 2:
        desc = dict(shape=Lengths(*shape), grid_json=json.dumps(edges).encode(), order_f=seed % 5 == 0)
        Array(tmp_path, "int32", rank, desc | ({"chunks": Lengths(*inner)} if sharded else {}))
    else:
        zarr.create_array(tmp_path, shape=shape, dtype="int32", chunks=edges)
    ours, model = Array(tmp_path, "int32", rank), np.zeros(shape, "i4")
    for turn in range(1, 7):
        part, axis = random_slices(rng, model.shape), rng.randrange(rank)
        model[part] = np.arange(1, model[part].size + 1).reshape(model[part].shape) * turn
        if turn % 3:
            ours.write(part, model[part])
        elif model[part].size:
            zarr.open_array(tmp_path)[part] = model[part]
        if turn == 2:
            rows = np.ones((*model.shape[:axis], rng.randint(1, 12), *model.shape[axis + 1 :]), "i4")
            ours.append(rows, axis)
            model = np.concatenate([model, rows], axis)
        if turn == 4:
            cut = tuple(rng.randint(1, length) for length in model.shape)
            ours.resize(cut)
            ours.resize(tuple(length + 9 for length in cut))
            model = np.pad(model[tuple(map(slice, cut))], (0, 9))
        part = random_slices(rng, model.shape)
        assert np.array_equal(zarr.open_array(tmp_path)[:], model)
        assert np.array_equal(ours.read(part), model[part])
    grown = [axis + axis[-1:] * 30 for axis in edges]
    assert sorted(found[1:] for found in ours.stored(part, whole_shards=True)) == list(stored_cells(model, grown, part))


def test_a_grid_that_a_peer_extends_needs_a_new_handle(tmp_path):
    theirs = zarr.create_array(tmp_path, shape=(7,), dtype="int32", chunks=[[3, 4]])
    ours = Array(tmp_path, "int32", 1)
    theirs.append(np.arange(6))
    with pytest.raises(RuntimeError, match="replaced"):
        ours.append(np.ones(2, "i4"), 0)
    assert Array(tmp_path, "int32", 1).read().tolist() == [0] * 7 + list(range(6))


def test_a_step_over_countless_cells_costs_only_its_positions(tmp_path):
    array = Array(tmp_path, "uint8", 1, dict(shape=Lengths(10**15), grid_json=b"[[5, [1, 1000000000000000]]]"))
    part = (slice(3, 10**15, 4 * 10**14),)
    array.write(part, np.array([1, 2, 3], "u1"))
    assert array.read(part).tolist() == [1, 2, 3]
    assert [key for key, _, _ in array.stored()] == ["c/0", f"c/{4 * 10**14 - 1}", f"c/{8 * 10**14 - 1}"]


@pytest.mark.parametrize("shards", [None, (4, 9)])
def test_the_stored_chunks_are_those_that_zarr_python_wrote(tmp_path, shards):
    model = np.zeros((70, 100), "i4")
    model[3, 4] = model[69, 97:] = model[20:23, 50] = 1
    zarr.create_array(tmp_path, data=model, chunks=(2, 3), shards=shards)
    array, edges = Array(tmp_path, "int32", 2), ([2] * 35, [3] * 34)
    for part in (array.everything, (slice(2, 23, 20), slice(0, 60, 1)), (slice(1, 70, 1), slice(5, 100, 1))):
        assert sorted(found[1:] for found in array.stored(part)) == list(stored_cells(model, edges, part))
    files = sorted(str(file.relative_to(tmp_path)) for file in tmp_path.glob("c/*/*"))
    assert [key for key, _, _ in array.stored(whole_shards=True)] == files


@pytest.mark.parametrize("layout, key", [({}, "c/1"), ({"shards": Lengths(4)}, "c/0")])
def test_a_missing_chunk_can_be_an_error(tmp_path, layout, key):
    array = Array(tmp_path, "int32", 1, dict(shape=Lengths(4), chunks=Lengths(2), **layout))
    array.write(None, np.array([1, 2, 0, 0], "i4"))
    assert array.read((slice(0, 2, 1),), fail_on_missing=True).tolist() == [1, 2]
    with pytest.raises(RuntimeError, match=f"^{key}: .*stored"):
        array.read(fail_on_missing=True)
    array.write(None, np.array([1, 2, 0, 0], "i4"), store_fill=True)
    assert array.read(fail_on_missing=True).tolist() == [1, 2, 0, 0]
    zarr.create_array(tmp_path, shape=(4,), dtype="f8", overwrite=True)
    with pytest.raises(RuntimeError, match="replaced since it was opened"):
        array.read(fail_on_missing=True)
