#!/bin/bash
# The S3 and HTTP stores on MinIO and Garage: many writers, stalled ones, a faulty proxy, TLS; the MPI example.
. tests/safety/scratch.sh
need "$DEPS/s3-servers/bin/minio" "$DEPS/s3-servers/bin/garage" "$DEPS/aws/bin/aws" "$DEPS/azurite/node_modules/.bin/azurite-blob" curl openssl mpiexec.mpich
[ -e "$DEPS/curl-8.18/lib/libcurl.so.4" ] || skip "libcurl 8.18 is not installed"
need_codecs "$CC"
need_library "$CC" curl/curl.h -lcurl -lexpat
need_peers
"$PYTHON" -c 'import dask, s3fs' 2>/dev/null || skip "$PYTHON lacks dask or s3fs"
build "$BUILD"/remote/{client,client-tsan,worker} "$BUILD/examples/mpi/heat" "$BUILD/zarr"
run_pytest tests/remote
