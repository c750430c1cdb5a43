"""Prints the mean of each step that heat.c wrote: python heat.py s3://bucket/heat.zarr

Needs xarray, Dask, zarr and, for S3, s3fs. Dask reads the chunks side by side, and never holds the whole array.
"""

import sys

import xarray

temperature = xarray.open_zarr(sys.argv[1]).temperature
for mean in temperature.astype("float64").mean(["y", "x"]).compute():
    print(float(mean))
