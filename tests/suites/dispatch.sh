#!/bin/bash
# One x86-64 program on emulated CPUs with and without AVX2 and SSE4.2.
. tests/suite.sh
need qemu-x86_64 x86_64-linux-gnu-gcc
cat >"$SCRATCH/kernels.c" <<'END'
#include "zarr.h"
int main(void) {
    zarr_store *store;
    return zarr_store_open_memory(&store, NULL, NULL) ? 0 : (int)zarr_store_kernels(store);
}
END
x86_64-linux-gnu-gcc -O1 -static -I. -DZARR_IMPLEMENTATION "$SCRATCH/kernels.c" -o "$SCRATCH/kernels"
x86_64-linux-gnu-gcc -O1 -static -I. examples/hello.c -o "$SCRATCH/hello"

works_on() {
    local chosen=0
    qemu-x86_64 -cpu "$1" "$SCRATCH/kernels" 2>/dev/null || chosen=$?
    [ "$chosen" = "$2" ] && qemu-x86_64 -cpu "$1" "$SCRATCH/hello" "$SCRATCH/$1" 2>/dev/null | grep -q 101202
}
check "SSE2 alone" works_on Opteron_G1 2
check "AVX without AVX2" works_on SandyBridge 2
check "AVX2" works_on Haswell 3
