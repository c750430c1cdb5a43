#!/bin/bash
# Blosc frames both ways against c-blosc.
. tests/suite.sh
need_library "$CC" blosc.h -lblosc -lzstd -llz4 -lz -fsanitize=address,undefined
for program in "$BUILD"/blosc-frames/{sanitized-builtin,sanitized}; do
    build "$program"
    "$program"
done
