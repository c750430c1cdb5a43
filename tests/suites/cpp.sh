#!/bin/bash
# ports/zarr.hpp: with and without exceptions, from C++11 to C++20, as firmware, misused, and in the manual.
. tests/suite.sh
need g++ clang++ nm
need_codecs "$CC"
need_library "$CC" stdio.h -fsanitize=address,undefined
need_peers
build "$BUILD"/cpp/{unit-bare,unit-full,firmware}
for mode in bare full; do
    program=$(realpath "$BUILD/cpp/unit-$mode")
    mkdir "$SCRATCH/$mode" && (cd "$SCRATCH/$mode" && "$program")
done
check "firmware" "$BUILD/cpp/firmware"
WRITTEN=$SCRATCH run_pytest tests/cpp
