#!/bin/bash
# The release's archive with a cross compiler: make install for an Arm server, and CMake for a microcontroller.
. tests/suite.sh
. tests/docs/blocks.sh
need aarch64-linux-gnu-gcc qemu-aarch64 arm-none-eabi-gcc cmake pkg-config
need_codecs aarch64-linux-gnu-gcc
need_library arm-none-eabi-gcc semihost.h --specs=picolibc.specs --oslib=semihost
start_outside_the_checkout

a_sysroot_serves_a_static_arm_program() {
    local flags
    as_a_user make -s -C "$release" CROSS=aarch64-linux-gnu- WITH=zstd DESTDIR="$SCRATCH/sysroot" PREFIX=/usr install &&
        read -r -a flags < <(PKG_CONFIG_SYSROOT_DIR=$SCRATCH/sysroot PKG_CONFIG_LIBDIR=$SCRATCH/sysroot/usr/lib/pkgconfig \
            pkg-config --cflags --libs zarr) &&
        [[ ${flags[*]} = *-lzstd* && ${flags[*]} != *-llz4* ]] &&
        aarch64-linux-gnu-gcc -static linked.c "${flags[@]}" -o arm && shows_the_row qemu-aarch64 ./arm
}

cmake_builds_for_bare_metal() {
    printf '%s\n' '#include "zarr_rom.h"' 'int main(void) { return zarr_store_close(NULL, NULL); }' >board.c
    cmake_builds board board.c "add_subdirectory($release zarr)"$'\ntarget_link_libraries(app zarr::zarr)' -DZARR_TINY=ON \
        -DCMAKE_SYSTEM_NAME=Generic -DCMAKE_C_COMPILER=arm-none-eabi-gcc \
        -DCMAKE_C_FLAGS="-mthumb -mcpu=cortex-m4 --specs=picolibc.specs --oslib=semihost -Wl,--defsym=__flash_size=1M" &&
        arm-none-eabi-nm -u board/build/zarr/libzarr.a >needs && ! grep -E 'malloc|pthread' needs
}

for test in a_sysroot_serves_a_static_arm_program cmake_builds_for_bare_metal; do check "$test" "$test"; done
