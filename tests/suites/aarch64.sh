#!/bin/bash
# The unit tests on an emulated Cortex-A53, with NEON and the compression libraries.
. tests/safety/scratch.sh
need aarch64-linux-gnu-gcc qemu-aarch64
need_codecs aarch64-linux-gnu-gcc
build CROSS=aarch64-linux-gnu- BUILD="$BUILD/aarch64-linux-gnu" "$BUILD/aarch64-linux-gnu/unit/full"
export MODEL_ARRAYS=${MODEL_ARRAYS:-60}
qemu-aarch64 -cpu cortex-a53 "$BUILD/aarch64-linux-gnu/unit/full" "$SCRATCH" neon
