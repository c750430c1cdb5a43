#!/bin/bash
# Processes that commit to one dataset and are killed, judged by xarray.
. tests/safety/scratch.sh
need_codecs "$CC"
need_peers
build "$BUILD/safety/worker" "$BUILD/zarr"
run_pytest -s tests/safety/test_datasets.py
