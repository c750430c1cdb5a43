#!/bin/bash
# A script of release 1.0, with every command and flag. It runs in a copy of stores/, and stops at the first failure.
set -euo pipefail
trap 'echo "line $LINENO failed" >&2' ERR
any=(--anonymous --forbidden-is-absent)
works=("${any[@]}" --threads 2 --quiet)
changes=(--no-sync --lock-timeout 9000 --single-writer)
layout=(--chunks "1,2" --shards "2,2" --codec blosc-zstd --level 3 --shuffle bit --format 3 --dims "y,x")

# exits STATUS ARGUMENT...
exits() {
    local status=0
    zarr "${@:2}" 2>/dev/null || status=$?
    [ "$status" = "$1" ]
}

[[ $(zarr --version) = *" 1."* ]]
zarr create a --shape 2,2 --dtype uint8 --fill 7 --overwrite "${layout[@]}" "${changes[@]}" "${any[@]}"
zarr create a --shape 2,9 --dtype uint8 --if-missing
exits 1 create a --shape 2,2 --dtype uint8
exits 2 create a --no-such-flag
printf '\1\2' | zarr write a --region 0,: "${changes[@]}" "${works[@]}"
zarr cat a --region 0:1 --npy "${works[@]}" >row.npy
zarr write a --region 1:2 --npy <row.npy
zarr append a --axis 0 --npy "${changes[@]}" "${works[@]}" <row.npy
zarr resize a --shape 4,2 "${changes[@]}" "${works[@]}"
zarr cat a --raw | cmp - <(printf '\1\2\1\2\1\2\7\7')
[ "$(zarr cat a --region 3,1)" = 7 ]
zarr cat a --png --range 0,7 >a.png
[ "$(head -c 4 a.png | tail -c 3)" = PNG ]
zarr tail a --rows 1 --raw --threads 1 "${any[@]}" | cmp - <(printf '\7\7')
[ "$(zarr tail a --rows 1 --follow | head -n 1)" = "7 7" ]

zarr attrs a --set units '"m"' "${changes[@]}" "${any[@]}"
[[ $(zarr attrs a) = *'"units"'*'"m"'* ]]
zarr attrs a --delete units
[ "$(zarr attrs a)" = "{}" ]
[[ $(zarr info a --json "${any[@]}") = *'"uint8"'* ]]

zarr copy v2.zip/log v3/log --overwrite "${layout[@]}" "${changes[@]}" "${works[@]}"
zarr cat v3/log --raw | cmp - <(zarr cat v2/log --raw)
zarr consolidate v3 "${changes[@]}" "${any[@]}"
[[ $(zarr info v3) = *log* ]]
zarr check v3 "${works[@]}"
