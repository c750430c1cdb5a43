#!/bin/bash
# A brief, seeded run of the fuzzer; make fuzz is the long one.
. tests/suite.sh
need clang
need_codecs "$CC"
need_library clang stdio.h -fsanitize=fuzzer-no-link,address
build "$BUILD/fuzz/array" "$BUILD/zarr"
bash tests/fuzz/seed.sh "$BUILD/zarr" "$SCRATCH/inputs"
check fuzzer "$BUILD/fuzz/array" -seed=1 -runs=60000 -verbosity=0 -artifact_prefix="$BUILD/fuzz/" "$SCRATCH/inputs"
