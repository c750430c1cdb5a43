#!/bin/bash
# A brief, seeded run of each fuzz target; make fuzz is the long one.
. tests/suite.sh
need clang
need_codecs "$CC"
need_library clang blosc.h -lblosc -fsanitize=fuzzer-no-link,address
build fuzz-targets
for source in tests/fuzz/*.c; do
    name=$(basename "$source" .c)
    [ "$name" != harness ] || continue
    mkdir "$SCRATCH/$name"
    check "$name" "$BUILD/fuzz/$name" -seed=1 -runs=5000 -verbosity=0 -artifact_prefix="$BUILD/fuzz/$name-" "$SCRATCH/$name"
done
