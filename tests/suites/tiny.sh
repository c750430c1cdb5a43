#!/bin/bash
# The unit, fault and power-cut tests on ZARR_TINY built for size, as firmware ships it, under ASan.
. tests/safety/scratch.sh
need_library "$CC" stdlib.h -fsanitize=address,undefined
build "$BUILD/unit/tiny" "$BUILD"/safety/tiny/{failures,power_cuts}
"$BUILD/unit/tiny" "$SCRATCH" scalar
"$BUILD/safety/tiny/failures"
"$BUILD/safety/tiny/power_cuts"
