"""Saves the arrays below a group as zarr-python 2 reads them: read_v2.py GROUP OUT.npz consolidated|own"""

import sys

import numpy as np
import zarr

assert zarr.__version__.startswith("2."), zarr.__version__
open_group = {"consolidated": zarr.open_consolidated, "own": zarr.open_group}[sys.argv[3]]
arrays = dict(open_group(sys.argv[1], mode="r").arrays())
values = {name: array[...] for name, array in arrays.items()}
np.savez(sys.argv[2], **{name: array.astype(str) if array.dtype == object else array for name, array in values.items()})
