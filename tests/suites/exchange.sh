#!/bin/bash
# Each CPU reads what the others wrote; and on aarch64, racing appends and the static command.
. tests/safety/scratch.sh
need {aarch64-linux-gnu,arm-linux-gnueabihf,riscv64-linux-gnu}-gcc qemu-{aarch64,arm,ppc,riscv64} clang wasm-ld node
need_library clang stdio.h --target=powerpc-linux-gnu -fuse-ld=lld -static
need_library clang stdio.h --target=wasm32-wasi --sysroot=/usr
need_codecs
need_codecs aarch64-linux-gnu-gcc
need_peers
aarch64=$BUILD/aarch64-linux-gnu
build "$BUILD"/cross/{host,arm,powerpc,riscv64,wasi}/exchange
build CROSS=aarch64-linux-gnu- BUILD="$aarch64" "$aarch64"/cross/{host/exchange,append}
build CROSS=aarch64-linux-gnu- BUILD="$aarch64" CFLAGS=-O0 WITH_CURL= all # As the command suite builds it.
run_pytest tests/cross
