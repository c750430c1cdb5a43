#!/bin/bash
# Makes the fuzzer's first inputs from our own output: seed.sh ZARR_COMMAND FOLDER
set -euo pipefail
zarr=$1 seeds=$2 array=$2.zarr count=0
mkdir -p "$seeds"

# seed METADATA CHUNK OPTION..., with the array's values on standard input
seed() {
    "$zarr" create "$array" --overwrite --no-sync "${@:3}"
    "$zarr" write "$array" --no-sync
    { tr -d ' \n' <"$array/$1" && printf '\0' && cat "$array/$2"; } >"$seeds/seed-$((count += 1))"
}

values() {
    seq 100000 3 101000 | awk '{ text = text $0 } END { printf "%s", substr(text, 1, 1024) }'
}

for codec in none blosc-lz4 blosc-zstd lz4 gzip; do
    seed zarr.json c/0/0 --shape 16,32 --dtype int16 --codec "$codec" < <(values)
    seed zarr.json c/0/0 --shape 8,32 --dtype float32 --fill 1.5e-3 --chunks 4,16 --shards 8,32 --codec "$codec" --dims y,x < <(values)
    seed .zarray 0 --shape 128 --dtype complex64 --format 2 --shuffle bit --codec "$codec" < <(values)
    seed zarr.json c/0 --shape 2 --dtype bytes --fill abcd --codec "$codec" < <(printf '\2\0\0\0ab\0\0\0\0')
done
