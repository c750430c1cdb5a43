"""zarr-python reads a shard's index and its chunks in separate opens, and an append can come between them."""

import numpy as np
import pytest
import zarr
from binding import Array, Lengths
from zarr.storage import LocalStore, WrapperStore

VALUES = np.random.default_rng(1).integers(0, 1000, (8, 100)).astype("i4")


class Overtaken(WrapperStore):
    """Calls `meanwhile` once, after the first read of a shard, which is that of its index."""

    meanwhile = None

    async def get(self, key, prototype, byte_range=None):
        value = await super().get(key, prototype, byte_range)
        if key.startswith("c/") and self.meanwhile is not None:
            assert byte_range is not None
            act, self.meanwhile = self.meanwhile, None
            act()
        return value


@pytest.mark.parametrize("index_first", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_an_old_index_stays_right_when_whole_chunks_are_appended(tmp_path, axis, index_first):
    """Along the second axis, the new chunks lie between the old ones in the index."""
    old, new = np.split(VALUES, 2, axis)
    layout = {"shape": Lengths(*old.shape), "chunks": Lengths(2, 25), "shards": Lengths(8, 100)}
    writer = Array(tmp_path, VALUES.dtype, 2, layout | {"index_first": index_first})
    writer.write(None, np.ascontiguousarray(old))
    store = Overtaken(LocalStore(tmp_path, read_only=True))
    reader = zarr.open_array(store, mode="r")
    store.meanwhile = lambda: writer.append(np.ascontiguousarray(new), axis)
    np.testing.assert_array_equal(reader[2:], old[2:])
    np.testing.assert_array_equal(zarr.open_array(tmp_path)[:], VALUES)
