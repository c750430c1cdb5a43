#!/bin/bash
# Simulated power cuts, real kills, and the syncs that strace sees.
. tests/safety/scratch.sh
need strace
need_codecs "$CC"
need_peers
build "$BUILD"/safety/address/{power_cuts,mixed} "$BUILD/zarr"
"$BUILD/safety/address/power_cuts"
run_pytest tests/safety/test_mixed.py tests/safety/test_syncs.py
