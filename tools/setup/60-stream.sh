# shellcheck shell=bash
# ome-zarr-py, and the JSON schemas of OME-NGFF, which ngff-zarr ships unchanged.
conda_env ome python=3.12 ome-zarr ngff-zarr jsonschema
