"""Writes the table that calibration.c reads: microvolts for each temperature step and converter code."""

import sys

import numpy as np
import zarr

temperature, code = np.ogrid[:16, :1024]
microvolts = (code * (3200 + temperature) - 40 * temperature).astype("int32")

# c-blosc enlarges the blocks that it is asked for, so small chunks are the sure way to small blocks.
zarr.open_group(sys.argv[1], mode="w").create_array(
    "microvolts",
    data=microvolts,
    chunks=(1, 256),
    shards=(8, 1024),
    compressors=zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle"),
    dimension_names=("temperature", "code"),
)
