#!/bin/bash
# Prints the CPU seconds that the compiler takes for the header, and then for each layer alone: the least of RUNS runs.
set -euo pipefail
object=$(mktemp)
trap 'rm -f "$object"' EXIT
cd "$(dirname "$0")/.."
TIMEFORMAT='%3U %3S'

# seconds SOURCE_TEXT FLAG...
seconds() {
    for _ in $(seq "${RUNS:-3}"); do
        { time "${CC:-cc}" -I. "${@:2}" -x c -c - -o "$object" <<<"$1"; } 2>&1 || exit
    done | awk 'NR == 1 || $1 + $2 < least { least = $1 + $2 } END { printf "%7.3f", least }'
}

# row NAME SOURCE_TEXT
row() {
    printf '%-16s' "$1"
    seconds "$2" -O0
    seconds "$2" -O2
    echo
}

printf '%-16s%7s%7s\n' "" -O0 -O2
row declarations '#include "zarr.h"'
row implementation $'#define ZARR_IMPLEMENTATION\n#include "zarr.h"'
for layer in src/*/; do
    [ "$layer" = src/public/ ] || row "  $layer" "$(printf '#include "%s"\n' "$layer"*.c)"
done
