#!/bin/bash
# A script of release 1.1, with the commands and flags for datasets and CSV. It stops at the first failure.
set -euo pipefail
trap 'echo "line $LINENO failed" >&2' ERR
changes=(--no-sync --lock-timeout 9000 --single-writer)
spelling=(--csv --stored --decimal comma --dates dmy)

zarr create log --columns time:int64,temp:float32,rain:int16 --units 'time=days since 2024-01-01' --units temp=K \
    --fill rain=-1 --chunks 2 --increasing
printf 'time;temp;rain\n01/02/2024;1,250;\n32;2;3\n33;3;4\n' | zarr append log --dim time --at 0 "${spelling[@]}"
if printf 'time,temp,rain\n40,1,1\n' | zarr append log --csv --at 0 2>/dev/null; then false; fi
[ "$(zarr cat log --csv --decode --dim time --from 2024-01 --to 2024-02-01)" = $'time,temp,rain\n2024-02-01T00:00:00,1.25,' ]
[ "$(zarr tail log --csv --decode --dim time --rows 1)" = $'time,temp,rain\n2024-02-03T00:00:00,3,4' ]
zarr trim log --keep 1 --dim time --anonymous --forbidden-is-absent "${changes[@]}"
[ "$(zarr cat log --csv)" = $'time,temp,rain\n31,NaN,-1\n32,NaN,-1\n33,3,4' ]
[ "$(zarr cat log --csv --stored --from 33)" = "$(zarr tail log --csv --stored --rows 1)" ]

zarr resize log/temp --shape 5
if zarr check log >/dev/null 2>&1; then false; fi
zarr check log --repair --length 3 --dim time "${changes[@]}" >/dev/null
zarr check log >/dev/null

zarr create plain --shape 1,2 --dtype float64
printf '1,5;2\n' | zarr write plain "${spelling[@]}"
[ "$(zarr cat plain --csv)" = 1.5,2 ]
