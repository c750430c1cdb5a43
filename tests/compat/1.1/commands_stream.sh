#!/bin/bash
# A script of release 1.1, with zarr stream. It stops at the first failure.
set -euo pipefail
trap 'echo "line $LINENO failed" >&2' ERR
image=(--shape '0,2,2' --dtype uint8 --fill 9 --chunks '1,2,2' --shards '4,2,2' --codec blosc-zstd --level 1 --shuffle none
    --format 3 --dims 't,y,x' --levels 2 --method max --scales '1,0.5,0.5' --axis-units 'second,micrometer,micrometer')

printf '\1\2\3\4' | zarr stream film "${image[@]}" --overwrite --flush 1 --buffer 1K --threads 2 --no-sync
printf '\1\2\3\4\10\5\6\7' | zarr stream film "${image[@]}" --resume --from 0 --lock-timeout 9000 \
    --single-writer --anonymous --forbidden-is-absent
[ "$(zarr cat film/1 --raw)" = $'\4\10' ]
if printf '\1\1\1\1\2' | zarr stream film "${image[@]}" --resume 2>/dev/null; then false; fi
[ "$(zarr cat film/1 --raw)" = $'\4\10\1' ]
