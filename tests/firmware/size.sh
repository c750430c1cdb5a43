#!/bin/bash
# Prints the flash, static RAM and stack of a linked Cortex-M4 program, and fails if one is over its budget.
# --budgeted leaves out the builds that have none.
set -euo pipefail
out=${BUILD:-build}/size
mkdir -p "$out"
flags=(-std=c99 -Os -mthumb -mcpu=cortex-m4 --specs=picolibc.specs -ffunction-sections -fdata-sections -I. -DZARR_NO_OS)
passed=0 failed=0

# measure NAME FLASH_BUDGET STACK_BUDGET SWITCH...; - is no budget.
measure() {
    local flash ram stack=- verdict=""
    arm-none-eabi-gcc "${flags[@]}" "${@:4}" -DZARR_IMPLEMENTATION -fcallgraph-info=su -c tests/firmware/size.c -o "$out/$1.o"
    arm-none-eabi-gcc "${flags[@]}" -nostartfiles -Wl,--gc-sections,-e,size_probe,--defsym=__flash_size=1M "$out/$1.o" -o "$out/$1.elf"
    arm-none-eabi-nm "$out/$1.elf" >"$out/$1.symbols"
    flash=$(arm-none-eabi-size "$out/$1.elf" | awk 'NR == 2 { print $1 + $2 }')
    ram=$(arm-none-eabi-size "$out/$1.o" | awk 'NR == 2 { print $2 + $3 }')
    [ "$3" = - ] || stack=$(python3 tests/firmware/stack.py "$out/$1.ci" size_probe | tee "$out/$1.stack" | cut -d ' ' -f 1)
    if [ "$ram" = 0 ] && { [ "$2" = - ] || [ "$flash" -le "$2" ]; } && { [ "$3" = - ] || [ "$stack" -le "$3" ]; }; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1)) verdict="OVER BUDGET; see $out/$1.symbols and $out/$1.stack"
    fi
    printf '%-14s %6d / %-6s %3d %6s / %-5s %s %s\n' "$1" "$flash" "$2" "$ram" "$stack" "$3" "${*:4}" "$verdict"
}

printf '%-14s %6s / %-6s %3s %6s / %-5s %s\n' build flash budget RAM stack budget switches
measure tiny 32768 2048 -DZARR_TINY -DZARR_NO_V2
measure tiny-read-only 20480 2048 -DZARR_TINY -DZARR_NO_V2 -DZARR_NO_WRITE
measure tiny-static 32768 - -DZARR_TINY -DZARR_NO_V2 -DZARR_STATIC
if [ "${1:-}" != --budgeted ]; then
    measure v3 - - -DZARR_NO_V2
    measure v3-read-only - - -DZARR_NO_V2 -DZARR_NO_WRITE
fi
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
