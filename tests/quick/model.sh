#!/bin/bash
# For make quick: random arrays against zarr-python and tensorstore.
. tests/safety/scratch.sh
need_peers
run_pytest tests/peers/test_model.py
