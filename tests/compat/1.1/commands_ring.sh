#!/bin/bash
# A script of release 1.1, with the commands and flags for rings. It stops at the first failure.
set -euo pipefail
trap 'echo "line $LINENO failed" >&2' ERR
anywhere=(--anonymous --forbidden-is-absent)

zarr create new.ring --ring 64K --sector 1K --columns time:int64,temp:float32
printf 'time,temp\n1,2.5\n2,3\n' | zarr append new.ring --csv
[ "$(zarr packets new.ring --from 0 --size 64 "${anywhere[@]}" | zarr ingest new.zarr --chunks 100 --codec blosc-lz4 \
    --level 3 --shuffle bit --format 2 --no-sync --lock-timeout 9000 --single-writer "${anywhere[@]}")" = 2 ]
[ "$(zarr cat new.zarr --csv)" = "$(zarr cat new.ring --csv)" ]
[ "$(zarr packets new.ring | zarr ingest new.zarr --new-ring --reply | wc -c)" -ge 22 ]

[ "$(zarr tail ring/flash.bin/time --rows 1)" = 699 ]
[ "$(zarr ingest ring/received.zarr <ring/packets.bin)" = 700 ]
