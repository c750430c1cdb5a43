#!/bin/bash
# A script of release 1.1, with group, stats, diff, rm and rechunking. It stops at the first failure.
set -euo pipefail
trap 'echo "line $LINENO failed" >&2' ERR
any=(--anonymous --forbidden-is-absent)
changes=(--no-sync --lock-timeout 9000 --single-writer "${any[@]}")

zarr group daily --format 3 --overwrite "${changes[@]}"
zarr group daily --if-missing
zarr create daily/a --shape 2,2 --dtype uint8 --dims time,x
printf '\1\2\3\6' | zarr write daily/a
[[ $(zarr stats daily/a --json --decode --threads 2 --quiet "${any[@]}") = *'"min": 1, "max": 6, "mean": 3,'* ]]
zarr copy daily daily-copy --codec zstd
zarr diff daily daily-copy --threads 2 --quiet "${any[@]}"
zarr rm daily-copy/a "${changes[@]}"
if zarr diff daily daily-copy >/dev/null; then false; fi
zarr copy daily daily-part --chunks time=2,x=1 --shards x=2 --region time=1: --dtype float32 --checksum --memory 256M --temp .
[ "$(zarr cat daily-part/a)" = '3 6' ]
