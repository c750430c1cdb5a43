#!/bin/bash
# Random arrays against zarr-python and tensorstore, and the zarr command.
. tests/suite.sh
need_codecs "$CC"
need_peers
build "$BUILD/libzarr.so" "$BUILD/zarr"
run_pytest tests/peers/test_model.py tests/peers/test_command.py tests/peers/test_consolidated.py
