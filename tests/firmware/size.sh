#!/bin/bash
# Prints the flash, static RAM and stack of linked Cortex-M4 programs, and fails if one is over its budget.
# --budgeted leaves out the builds that have none. docs/firmware.md says what is counted.
set -euo pipefail
out=${BUILD:-build}/size
mkdir -p "$out"
# Those of docs/firmware.md, but for the switches.
flags=(-std=c99 -Os -ffunction-sections -fdata-sections -mthumb -mcpu=cortex-m4 --specs=picolibc.specs -DZARR_NO_OS)
flags+=(-I. -Iports -isystem "${LITTLEFS_DIR:?run this through make size}" -DLFS_NO_MALLOC)
least=(-DZARR_TINY -DZARR_NO_V2 -DZARR_NO_SHARDS)
passed=0 failed=0

compile() {
    arm-none-eabi-gcc "${flags[@]}" "${@:3}" -c "$2" -o "$out/$1.o"
}

# flash NAME ENTRY OBJECT_OR_FLAG...: code and constants. littlefs, the board and its console stay unresolved.
flash() {
    arm-none-eabi-gcc "${flags[@]}" -nostartfiles "${@:3}" -o "$out/$1.elf" -Wl,--gc-sections,-e,"$2" \
        -Wl,--defsym=__flash_size=1M,--unresolved-symbols=ignore-all,--wrap=printf,--wrap=puts
    arm-none-eabi-nm --print-size --size-sort --radix=d "$out/$1.elf" >"$out/$1.symbols"
    if arm-none-eabi-nm --undefined-only "$out/$1.elf" | grep -E ' zarri?_' | grep -v zarr_store_open_littlefs >&2; then
        return 1
    fi
    arm-none-eabi-size "$out/$1.elf" | awk 'NR == 2 { print $1 + $2 }'
}

# example NAME OBJECT...: an example, and all that it and the littlefs port call in zarr.h and the C library.
example() {
    local for_port
    mapfile -t for_port < <(arm-none-eabi-nm --undefined-only "$out/port.o" | awk '$2 ~ /^zarr_/ { print "-u" $2 }')
    flash "$1" main "${@:2}" "${for_port[@]}"
}

# logger NAME SWITCH...
logger() {
    compile "$1" examples/firmware/library.c "${@:2}"
    example "$1" "$out/main.o" "$out/$1.o"
}

# probe NAME SWITCH...: tests/firmware/size.c, with its call graph.
probe() {
    compile "$1" tests/firmware/size.c -DZARR_IMPLEMENTATION -fcallgraph-info=su "${@:2}"
    flash "$1" size_probe "$out/$1.o"
}

stack() {
    python3 tests/firmware/stack.py "$out/$1.ci" size_probe | tee "$out/$1.stack" | cut -d ' ' -f 1
}

# row BUDGET LABEL COMMAND...: prints the command's bytes, and leaves them in $bytes. - is no budget.
row() {
    local verdict=""
    bytes=$("${@:3}")
    if [ "$1" != - ] && [ "$bytes" -le "$1" ]; then
        passed=$((passed + 1))
    elif [ "$1" != - ]; then
        failed=$((failed + 1)) verdict="OVER BUDGET; see $out"
    fi
    printf '%-44s %6d %6s %s\n' "$2" "$bytes" "$1" "$verdict"
}

# added_by COMMAND...: its bytes beyond the least logger's.
added_by() {
    local total
    total=$("$@") && echo $((total - base))
}

static_ram() {
    arm-none-eabi-size "$out/$1.o" | awk 'NR == 2 { print $2 + $3 }'
}

compile main examples/firmware/logger.c "${least[@]}" -DZARR_LITTLEFS_IMPLEMENTED
compile port ports/zarr_littlefs.h "${least[@]}" -DZARR_LITTLEFS_IMPLEMENTATION -x c

printf '%-44s %6s %6s\n' "${least[*]}" bytes budget
row 32768 "logger.c" logger logger "${least[@]}"
base=$bytes
row - "  + the littlefs port" added_by flash with-port main "$out"/{main,logger,port}.o
row 6144 "  + times and records" added_by logger typed "${least[@]}" -DZARR_WITH_{TIMES,RECORDS}
if [ "${1:-}" != --budgeted ]; then
    for feature in MESSAGES TIMES RECORDS STRINGS FILTERS CONVERSION CONSOLIDATION; do
        row - "  + ZARR_WITH_$feature" added_by logger "$feature" "${least[@]}" -DZARR_WITH_$feature
    done
    row - "  + shards" added_by logger shards -DZARR_TINY -DZARR_NO_V2
    row - "  + Zarr v2" added_by logger v2 -DZARR_TINY -DZARR_NO_SHARDS
    row - "  + everything: no switch but ZARR_NO_OS" added_by logger everything
    row - "logger.c and the port, with -flto" flash lto main examples/firmware/{logger,library}.c "${least[@]}" -flto=auto
fi
compile station examples/firmware/station.c "${least[@]}" -DZARR_LITTLEFS_IMPLEMENTED
row 43008 "station.c, a dataset logger" example station "$out"/{station,logger}.o
row 17408 "reading alone, with ZARR_NO_WRITE" probe reader "${least[@]}" -DZARR_NO_WRITE
row 3584 "zarr_blosc_compress alone" flash blosc zarr_blosc_compress "$out/logger.o"
row 0 "static RAM" static_ram logger
probe sharded -DZARR_TINY -DZARR_NO_V2 >/dev/null
row 2048 "stack to write and read, with shards" stack sharded
row 2048 "stack to read" stack reader
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
