#!/bin/bash
# Blosc frames both ways against c-blosc.
. tests/suite.sh
need_library "$CC" blosc.h -lblosc -lzstd -llz4 -lz -fsanitize=address,undefined
build "$BUILD/blosc-frames" "$BUILD/blosc-frames-liblz4"
"$BUILD/blosc-frames"
"$BUILD/blosc-frames-liblz4"
