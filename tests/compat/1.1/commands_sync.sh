#!/bin/bash
# A script of release 1.1, with zarr sync and its flags. It stops at the first failure.
set -euo pipefail
trap 'echo "line $LINENO failed" >&2' ERR

zarr create edge.zarr --columns time:int64,temp:float32 --chunks 2
printf 'time,temp\n1,2.5\n2,3\n3,4\n' | zarr append edge.zarr --csv
all_rows=$(zarr cat edge.zarr --csv)
zarr sync edge.zarr cloud.zarr --threads 2 --quiet --no-sync --lock-timeout 9000 --single-writer --anonymous \
    --forbidden-is-absent
zarr trim edge.zarr --keep 1
zarr sync edge.zarr cloud.zarr --adopt
[ "$(zarr cat cloud.zarr --csv)" = "$all_rows" ]
zarr sync edge.zarr cloud.zarr --delete
[ "$(zarr cat cloud.zarr --csv)" = "$(zarr cat edge.zarr --csv)" ]

# Another dataset is refused, also by a sync that would follow.
zarr create other.zarr --columns time:int64,temp:float64
if zarr sync other.zarr cloud.zarr --follow 2>refusal.txt; then exit 1; fi
grep -q "other data" refusal.txt

zarr create edge.ring --ring 64K --columns time:int64,temp:float32
printf 'time,temp\n1,2.5\n' | zarr append edge.ring --csv
zarr sync edge.ring drained.zarr --new-ring
[ "$(zarr cat drained.zarr --csv)" = "$(zarr cat edge.ring --csv)" ]
