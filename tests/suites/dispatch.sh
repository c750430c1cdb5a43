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
# AVX2 needs an optimised build, which CFLAGS may not be.
if [ "$(uname -sm)" = "Linux x86_64" ] && [ -z "${CFLAGS:-}" ]; then
    library=$BUILD/plain.o
    build "$library"
else
    library=$BUILD/x86_64-linux-gnu/plain.o
    build CROSS=x86_64-linux-gnu- CFLAGS=-O1 BUILD="${library%/*}" "$library"
fi
x86_64-linux-gnu-gcc -static -I. "$SCRATCH/kernels.c" "$library" -o "$SCRATCH/kernels"
x86_64-linux-gnu-gcc -static -I. -DZARR_SINGLE_HEADER_IMPLEMENTED examples/hello.c "$library" -o "$SCRATCH/hello"

works_on() {
    local chosen=0
    qemu-x86_64 -cpu "$1" "$SCRATCH/kernels" 2>/dev/null || chosen=$?
    [ "$chosen" = "$2" ] && qemu-x86_64 -cpu "$1" "$SCRATCH/hello" "$SCRATCH/$1" 2>/dev/null | grep -q 101202
}
check "SSE2 alone" works_on Opteron_G1 2
check "AVX without AVX2" works_on SandyBridge 2
check "AVX2" works_on Haswell 3
