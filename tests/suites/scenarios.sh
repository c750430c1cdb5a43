#!/bin/bash
# Real processes on one array, read back by zarr-python; the examples that show them; zarr tail --follow.
. tests/safety/scratch.sh
need_codecs "$CC"
need_peers
build "$BUILD/safety/worker" "$BUILD/zarr" "$BUILD"/safety/examples/{many_appenders,one_shard,live_reader}
run_pytest tests/safety/test_scenarios.py tests/safety/test_programs.py
