# shellcheck shell=bash
# ome-zarr-py, which pins an older dask than the peers have.
conda_env ome python=3.12 ome-zarr jsonschema
