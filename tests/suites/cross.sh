#!/bin/bash
# The unit tests on 32-bit Arm with NEON, big-endian PowerPC, RISC-V and WASI.
. tests/safety/scratch.sh
need arm-linux-gnueabihf-gcc riscv64-linux-gnu-gcc qemu-arm qemu-ppc qemu-riscv64 clang wasm-ld node
need_library clang stdio.h --target=powerpc-linux-gnu -fuse-ld=lld -static
need_library clang stdio.h --target=wasm32-wasi --sysroot=/usr
build "$BUILD"/cross/{arm,powerpc,riscv64,wasi}/unit
export MODEL_ARRAYS=${MODEL_ARRAYS:-24}
qemu-arm "$BUILD/cross/arm/unit" "$SCRATCH/arm" neon
qemu-ppc "$BUILD/cross/powerpc/unit" "$SCRATCH/powerpc" scalar
qemu-riscv64 "$BUILD/cross/riscv64/unit" "$SCRATCH/riscv64" scalar
node --no-warnings tests/cross/wasi.mjs "$BUILD/cross/wasi/unit" unused scalar
