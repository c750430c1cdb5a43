#!/bin/bash
# The release's archive with a cross compiler: make install for an Arm server, CMake for microcontrollers and their SDKs,
# and the targets that have no C library here.
. tests/suite.sh
. tests/docs/blocks.sh
need aarch64-linux-gnu-gcc qemu-aarch64 arm-none-eabi-gcc cmake pkg-config clang x86_64-w64-mingw32-gcc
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

# cmake_builds_for_bare_metal SYSTEM_NAME. The Pico SDK has a name of its own.
cmake_builds_for_bare_metal() {
    rm -rf board
    printf '%s\n' '#include "zarr_rom.h"' 'int main(void) { return zarr_store_close(NULL, NULL); }' >board.c
    cmake_builds board board.c "add_subdirectory($release zarr)"$'\ntarget_link_libraries(app zarr::zarr)' -DZARR_TINY=ON \
        -DCMAKE_SYSTEM_NAME="$1" -DCMAKE_C_FLAGS_RELEASE=-O0 -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER=arm-none-eabi-gcc \
        -DCMAKE_C_FLAGS="-mthumb -mcpu=cortex-m4 --specs=picolibc.specs --oslib=semihost -Wl,--defsym=__flash_size=1M" &&
        arm-none-eabi-nm -u board/build/zarr/libzarr.a >needs && ! grep -E 'malloc|pthread' needs
}

# The implementation and every port that needs no library.
includes() {
    echo '#define ZARR_IMPLEMENTATION'
    printf '#include "%s"\n' "$@" zarr.h
    for port in rom conformance copy cf; do
        printf '#define ZARR_%s_IMPLEMENTATION\n#include "zarr_%s.h"\n' "${port^^}" "$port"
    done
}

# Microsoft's rpcndr.h defines small, which MinGW's does only for resource files.
compiles_after_windows_h() {
    x86_64-w64-mingw32-gcc -std=c99 -Wall -Werror -fsyntax-only -Dsmall=char -I"$release"{,/ports} -x c - < <(includes windows.h)
}

# freestanding TARGET FLAG...: with declarations in place of a C library.
freestanding() {
    mkdir -p libc && echo '#include <stddef.h>
void *memcpy(void *, const void *, size_t), *memset(void *, int, size_t);' >libc/string.h &&
        clang --target="$1" -ffreestanding -std=c99 -Ilibc -I"$release" "${@:2}" -o out.o
}

clang_for_msvc_has_avx2() {
    freestanding x86_64-pc-windows-msvc -O1 -Wall -Werror -DZARR_NO_OS -S "$release/src/kernels/x86.c" && grep -q ymm out.o
}

a_16_bit_int_is_refused() {
    ! freestanding avr -DZARR_NO_OS -fsyntax-only -x c "$release/zarr.h" 2>errors && grep -q 'int of at least 32 bits' errors
}

bare_metal_needs_no_flag() {
    arm-none-eabi-gcc --specs=picolibc.specs -Wall -Werror -fsyntax-only "$release/packaging/zarr.c"
}

manifests_name_this_version() {
    local version=${release##*zarr-}
    grep -qx "version: \"$version\"" "$release/idf_component.yml" && grep -q "\"version\": \"$version\"" "$release/library.json"
}

kconfig_offers_the_switches_that_need_no_library() {
    diff <(sed -n 's/^config //p' "$release/Kconfig" | sort) \
        <(sed -nE 's/^ \*     (ZARR_(NO_|WITH_|TINY)\w*) .*/\1/p' "$release/zarr.h" | grep -vx ZARR_NO_OS | sort -u)
}

# The SDKs are not at hand, so their commands only print what they are given.
# sdk_sees FILE WORDS VARIABLE=VALUE...
sdk_sees() {
    local command settings=("${@:3}" CONFIG_ZARR_TINY=y)
    for command in idf_component_register target_compile_definitions zephyr_{include_directories,compile_definitions} \
        zephyr_library_{named,sources}; do
        printf 'function(%s)\n  message("%s")\nendfunction()\n' "$command" "\${ARGN}"
    done >sdk.cmake
    echo "include($release/$1)" >>sdk.cmake
    cmake "${settings[@]/#/-D}" -P sdk.cmake 2>said && grep -q 'ZARR_NO_OS;ZARR_TINY$' said && grep -q "$2" said
}

check "the Zephyr module" sdk_sees zephyr/CMakeLists.txt '^../packaging/zarr.c' CONFIG_ZARR=y
check "the ESP-IDF component" sdk_sees CMakeLists.txt 'SRCS;packaging/zarr.c' ESP_PLATFORM=1 "COMPONENT_DIR=$release"
for system in Generic PICO; do check "CMake for $system" cmake_builds_for_bare_metal "$system"; done
for test in a_sysroot_serves_a_static_arm_program compiles_after_windows_h clang_for_msvc_has_avx2 a_16_bit_int_is_refused \
    bare_metal_needs_no_flag manifests_name_this_version kconfig_offers_the_switches_that_need_no_library; do
    check "$test" "$test"
done
