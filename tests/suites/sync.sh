#!/bin/bash
# zarr sync: what it sends, spares and refuses, between folders and to MinIO, under kills and a faulty proxy.
. tests/safety/scratch.sh
need "$DEPS/s3-servers/bin/minio"
need_codecs "$CC"
need_library "$CC" curl/curl.h -lcurl -lexpat
need_library "$CC" csv.h -lcsv
need_peers
"$PYTHON" -c 'import s3fs' 2>/dev/null || skip "$PYTHON lacks s3fs"
build "$BUILD/zarr"
run_pytest -s tests/sync
