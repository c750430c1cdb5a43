#!/bin/bash
# Each switch alone on ZARR_TINY, and seeded combinations: they build without a warning, and do what they say.
. tests/suite.sh
need gcc g++ clang tcc
read -r -a strict <<<"${WARNINGS:?run this through make test} -Werror -I."
features=(WITH_{MESSAGES,TIMES,RECORDS,STRINGS,FILTERS,CONVERSION,CONSOLIDATION} NO_SHARDS NO_V2)
compilers=("gcc -std=c99" "clang -std=c99" "g++ -std=c++11 -x c++")
turn=0

# The compilers take turns. tcc runs the program, since it builds it in a blink.
builds_and_works() {
    local compiler
    read -r -a compiler <<<"${compilers[turn % ${#compilers[@]}]}"
    "${compiler[@]}" "${strict[@]}" "$@" -DZARR_NO_SIMD -fsyntax-only tests/compile/includer.c || return
    [[ $* == *NO_WRITE* ]] && return
    tcc -std=c99 -Wall -Werror -I. -Itests "$@" tests/compile/features.c -o "$SCRATCH/features" -lpthread || return
    "$SCRATCH/features" >"$SCRATCH/output" || ! cat "$SCRATCH/output"
}

try() {
    turn=$((turn + 1))
    check "${*:-no switch}" builds_and_works "$@"
}

try
try -DZARR_NO_SHARDS
try -DZARR_TINY
for feature in "${features[@]}"; do try -DZARR_TINY "-DZARR_$feature"; done
state=${FEATURE_SEED:-1}
for ((round = 0; round < ${FEATURE_ROUNDS:-12}; round++)); do
    switches=()
    # The chance of each, in eighths. tcc has no -Os, so the macro that it sets stands in.
    for choice in ZARR_TINY:7 ZARR_NO_WRITE:1 ZARR_NO_OS:4 __OPTIMIZE_SIZE__:4 "${features[@]/#/ZARR_}"; do
        [[ $choice == *:* ]] || choice+=:4
        state=$(((state * 1103515245 + 12345) % (1 << 31)))
        if ((state >> 28 < ${choice#*:})); then switches+=("-D${choice%:*}"); fi
    done
    try "${switches[@]}"
done
