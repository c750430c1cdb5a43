#!/bin/bash
# The ports on the real littlefs, FatFs and FreeRTOS, and the conformance test itself.
. tests/suite.sh
. tests/firmware/needs.sh
need_source "${FREERTOS_DIR:=$DEPS/freertos}/tasks.c"
need_codecs "$CC"
programs=$BUILD/firmware
build "$programs"/{{littlefs,fatfs,exfat,stm32cube,esp-idf}/medium_test,conformance_test,tasks_test.elf}
for medium in littlefs fatfs exfat stm32cube esp-idf; do "$programs/$medium/medium_test"; done
"$programs/conformance_test" "$SCRATCH/store"
bash tests/firmware/qemu.sh mps2-an385 "$programs/tasks_test.elf" -icount shift=3

# needs_only_strings OBJECT [PATTERN]: it has no static RAM, and calls only mem*, str*, compiler helpers and PATTERN.
needs_only_strings() {
    local symbols
    symbols=$(arm-none-eabi-nm "$1") || return
    ! grep -E ' [BbCDd] ' <<<"$symbols" &&
        ! grep ' U ' <<<"$symbols" |
        grep -vE " (mem(chr|cmp|cpy|move|set)|str(r?chr|n?cmp|c?spn|len|str)|__aeabi_\w+|__gnu_thumb1_\w+|__[a-z]+[sd]i[23]${2:+|$2})$"
}

port_is_freestanding() {
    local flags=(-Os -c -mthumb -mcpu=cortex-m0 --specs=picolibc.specs -Wall -Wextra -Wconversion -Wshadow -Werror -I.
        -DZARR_NO_OS "-DZARR_${1^^}_IMPLEMENTATION" -Itests/firmware/freertos -isystem "$LITTLEFS_DIR"
        -isystem "$FATFS_DIR" -isystem "$FREERTOS_DIR/include" -isystem "$FREERTOS_DIR/portable/GCC/ARM_CM3")
    arm-none-eabi-gcc "${flags[@]}" -std=c++11 -x c++ "ports/zarr_$1.h" -o "$SCRATCH/port.o" &&
        arm-none-eabi-gcc "${flags[@]}" -std=c99 -Wpedantic -x c "ports/zarr_$1.h" -o "$SCRATCH/port.o" &&
        needs_only_strings "$SCRATCH/port.o" '(zarr_|lfs_|f_|xQueue)\w+'
}

an_old_littlefs_is_refused() {
    sed -E 's/(define LFS_VERSION) .*/\1 0x00020001/' "$LITTLEFS_DIR/lfs.h" >"$SCRATCH/lfs.h" &&
        ! "$CC" -fsyntax-only -I. -I"$SCRATCH" -I"$LITTLEFS_DIR" -DZARR_LITTLEFS_IMPLEMENTATION -x c ports/zarr_littlefs.h \
            2>"$SCRATCH/errors" && grep -q 'littlefs 2.2 or later' "$SCRATCH/errors"
}

check "an old littlefs is refused" an_old_littlefs_is_refused
check "the core is freestanding" needs_only_strings "$programs/core-m0.o"
for port in littlefs fatfs freertos rom conformance cf; do check "$port is freestanding" port_is_freestanding "$port"; done
