# shellcheck shell=bash
# For suites that build on the firmware's libraries; follows tests/suite.sh.

# need_source FILE...
need_source() {
    local file
    for file; do [ -f "$file" ] || skip "$file is not installed"; done
}

need_source "${LITTLEFS_DIR:=$DEPS/littlefs}/lfs.c" "${FATFS_DIR:=$DEPS/fatfs}/ff.c"
need arm-none-eabi-gcc qemu-system-arm
need_library arm-none-eabi-gcc semihost.h --specs=picolibc.specs --oslib=semihost
need_peers
