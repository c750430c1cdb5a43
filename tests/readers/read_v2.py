"""Saves the arrays below a group as zarr-python 2 reads them, through .zmetadata: read_v2.py GROUP OUT.npz"""

import sys

import numpy as np
import zarr

assert zarr.__version__.startswith("2."), zarr.__version__
arrays = dict(zarr.open_consolidated(sys.argv[1], mode="r").arrays())
values = {name: array[...] for name, array in arrays.items()}
np.savez(sys.argv[2], **{name: array.astype(str) if array.dtype == object else array for name, array in values.items()})
