"""Writes the tables that calibration.c reads: microvolts by temperature step and converter code, and gain."""

import sys

import numpy as np
import zarr

temperature, code = np.ogrid[:16, :1024]
microvolts = (code * (3200 + temperature) - 40 * temperature).astype("int32")

group = zarr.open_group(sys.argv[1], mode="w")
# c-blosc enlarges the blocks that it is asked for, so small chunks are the sure way to small blocks.
group.create_array(
    "microvolts",
    data=microvolts,
    chunks=(1, 256),
    shards=(8, 1024),
    compressors=zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle"),
    dimension_names=("temperature", "code"),
)
# Uncompressed and in one chunk, so that the firmware can use it as a C array.
group.create_array(
    "gain", data=1000 + np.arange(16, dtype="int64") ** 2, compressors=None, dimension_names=("temperature",)
)
