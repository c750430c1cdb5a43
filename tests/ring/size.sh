#!/bin/bash
# Prints the ring's flash, RAM and stack on a Cortex-M4, and fails if one is over its budget. Flash is all that is linked
# for the functions named, with the C library's mem* functions; the driver's callbacks come on top.
set -euo pipefail
out=${BUILD:-build}/ring/size
export CCACHE_DISABLE=1 # It does not keep call graphs.
mkdir -p "$out"
flags=(-std=c99 -Os -mthumb -mcpu=cortex-m4 --specs=picolibc.specs -ffunction-sections -fdata-sections -I. -Iports
    -DZARR_NO_OS -DZARR_RING_NO_DATASETS)
logging="mount format append erase_ahead"
sending="$logging acknowledge seek next_packet take_reply"
passed=0 failed=0

# judge WHAT FOUND BUDGET; - is no budget.
judge() {
    printf '  %s %5d / %-5s' "$@"
    if [ "$3" = - ] || [ "$2" -le "$3" ]; then passed=$((passed + 1)); else failed=$((failed + 1)); fi
}

# measure NAME BUDGET FUNCTIONS SWITCH...
measure() {
    local function roots="" stack=0 depth
    for function in $3; do roots+=",--require-defined=zarr_ring_$function"; done
    arm-none-eabi-gcc "${flags[@]}" "${@:4}" -fcallgraph-info=su -c tests/ring/library.c -o "$out/$1.o"
    arm-none-eabi-gcc "${flags[@]}" -nostartfiles "-Wl,--gc-sections,-e,zarr_ring_mount$roots" "$out/$1.o" -o "$out/$1.elf"
    arm-none-eabi-nm "$out/$1.elf" >"$out/$1.symbols"
    for function in $3; do
        depth=$(python3 tests/firmware/stack.py "$out/$1.ci" "zarr_ring_$function" | cut -d ' ' -f 1)
        [ "$depth" -le "$stack" ] || stack=$depth
    done
    printf '%-12s' "$1"
    judge flash "$(arm-none-eabi-size "$out/$1.elf" | awk 'NR == 2 { print $1 + $2 }')" "$2"
    judge "static RAM" "$(arm-none-eabi-size "$out/$1.o" | awk 'NR == 2 { print $2 + $3 }')" 0
    echo "  stack $stack  ${*:4}"
}

# size_of TYPE
size_of() {
    echo "$1 one;" | arm-none-eabi-gcc "${flags[@]}" -include zarr_ring.h -xc -c - -o "$out/type.o"
    arm-none-eabi-size "$out/type.o" | awk 'NR == 2 { print $3 }'
}

measure logging 4328 "$logging" -DZARR_TINY
measure packets - "$sending" -DZARR_TINY
measure compression 10240 "$sending" -DZARR_TINY -DZARR_RING_WITH_BLOSC -DZARR_IMPLEMENTATION
measure not-tiny - "$logging"
judge zarr_ring "$(size_of zarr_ring)" 256
judge zarr_ring_cursor "$(size_of zarr_ring_cursor)" -
printf '\n%d passed, %d failed\n' "$passed" "$failed"
[ "$failed" = 0 ]
