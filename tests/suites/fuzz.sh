#!/bin/bash
# A brief, seeded run of each fuzz target; make fuzz is the long one.
. tests/suite.sh
need clang
need_codecs "$CC"
need_library clang blosc.h -lblosc -fsanitize=fuzzer-no-link,address
brief=$BUILD/brief # Optimising would take longer than these runs.
build BUILD="$brief" FUZZ_LEVEL=-O0 fuzz-targets
for source in tests/fuzz/*.c; do
    name=$(basename "$source" .c)
    [ "$name" != harness ] || continue
    mkdir "$SCRATCH/$name"
    runs=2000
    [ "$name" != ring ] || runs=200 # Most of its inputs make a dataset.
    check "$name" "$brief/fuzz/$name" -seed=1 -runs="$runs" -verbosity=0 -artifact_prefix="$brief/fuzz/$name-" "$SCRATCH/$name"
done
