"""zarr_array_memory against a real pool, for filters, records and conversion."""

import ctypes as c
import json

import numpy as np
import pytest
from binding import Array, Lengths, call, library, struct, type_number

Pool = struct((c.c_void_p, "context allocate release allocate_lasting"))
Usage = struct((c.c_size_t, "used peak largest_free"))
StoreOptions = struct((c.POINTER(Pool), "allocator"), (c.c_uint8 * 256, "rest"))
library.zarr_pool.restype, library.zarr_pool_get_usage.restype = Pool, Usage
library.zarr_array_memory.restype = c.c_uint64
TO_READ, TO_WRITE = 1, 2


class PooledArray(Array):
    """The array in a pool that has no more room than the query asks for."""

    def __init__(self, path, dtype, purpose, **options):
        self.dtype, self.rank, self.variable = dtype, 2, False
        self.store, self.handle = c.c_void_p(), c.c_void_p()
        self.open(path, 1 << 22)
        size = self.usage().used + library.zarr_array_memory(self.handle, purpose, self.options(**options)) + 16
        self.__del__()
        self.open(path, size)

    def open(self, path, size):
        self.buffer = np.empty(size, "u1")
        self.pool = library.zarr_pool(c.c_void_p(self.buffer.ctypes.data), c.c_size_t(size))
        call("store_open_dir", c.byref(self.store), bytes(path), c.byref(StoreOptions(c.pointer(self.pool))))
        call("array_open", c.byref(self.handle), self.store, b"", None)

    def usage(self):
        return library.zarr_pool_get_usage(c.byref(self.pool))

    def options(self, values=None, **fields):
        options = super().options(values, **fields)
        options._obj.threads = 1
        return options


def astype(stored):
    return {"id": "astype", "decode_dtype": "<i2", "encode_dtype": stored}


DELTA, CRC32C, ZSTD = {"id": "delta", "dtype": "<i2"}, {"id": "crc32c"}, {"id": "zstd"}
CHAINS = [
    [],
    *([astype(stored), *rest] for stored in ("|i1", "<i4", "<i8") for rest in ([], [CRC32C], [ZSTD])),
    [DELTA],
    [DELTA, {"id": "blosc"}],
    [{"id": "shuffle"}],
    [{"id": "fletcher32"}],
    [CRC32C, DELTA],
]
SHAPE, CHUNKS, PART = (210, 260), (200, 256), (slice(100, 210, 3), slice(200, 260, 1))


@pytest.mark.parametrize("given, order_f", [("int16", False), ("float64", True)])
@pytest.mark.parametrize("filters", CHAINS, ids=str)
def test_the_query_suffices_for_filters_and_conversion(tmp_path, filters, given, order_f):
    values = np.random.default_rng(1).integers(-99, 99, SHAPE).astype(given)
    desc = dict(shape=Lengths(*SHAPE), chunks=Lengths(*CHUNKS), format=2, codec=1, order_f=order_f)
    Array(tmp_path, "int16", 2, desc | dict(filters_json=json.dumps(filters).encode()))
    as_given = {} if given == "int16" else dict(as_dtype=type_number(given))
    writer = PooledArray(tmp_path, given, TO_WRITE, **as_given)
    writer.write(None, values, **as_given)
    writer.write(PART, values[PART].copy(), **as_given)
    writer.append(values[:110], 0, **as_given)
    reader = PooledArray(tmp_path, given, TO_READ, **as_given)
    assert np.array_equal(reader.read(**as_given), np.concatenate([values, values[:110]]))
    assert np.array_equal(reader.read(PART, **as_given), values[PART])


def test_the_query_suffices_to_read_a_long_record_again(tmp_path):
    dtype = np.dtype([(f"field {i}", "u1") for i in range(1500)])
    writer = Array(tmp_path, dtype, 2, dict(shape=Lengths(1, 1), chunks=Lengths(1, 1), codec=1))
    reader = PooledArray(tmp_path, dtype, TO_READ)
    writer.resize((2, 1))
    call("refresh", reader.handle, None)
    assert reader.shape == (2, 1)
