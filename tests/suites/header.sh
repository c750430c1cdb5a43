#!/bin/bash
# What the header promises a program that includes it, with nothing but a C compiler.
. tests/suite.sh
need nm size
build "$BUILD/plain.o" "$BUILD/examples/hello"

exports_only_zarr_names() {
    nm -g --defined-only "$BUILD/plain.o" | awk '$3 !~ /^zarr_/ { print; bad = 1 } END { exit bad || NR < 40 }'
}

# Tables of pointers go to .data.rel.ro, which is read-only once the program has loaded.
has_no_writable_global() {
    size -A "$BUILD/plain.o" | awk '/^\.t?(data|bss)/ && !/rel\.ro/ && $2 > 0 { print; bad = 1 } END { exit bad || NR < 4 }'
}

defines_only_zarr_macros() {
    ! grep -E '^# *define' zarr.h | grep -vE 'define (ZARRI?_|zarri_|ZSTD_STATIC_LINKING_ONLY|WIN32_LEAN_AND_MEAN|NOMINMAX)'
}

two_static_copies_link() {
    "$CC" -I. -c -DSECOND_COPY tests/compile/copy.c -o "$SCRATCH/second.o" &&
        "$CC" -I. tests/compile/copy.c "$SCRATCH/second.o" -o "$SCRATCH/copies" -pthread && "$SCRATCH/copies" "$SCRATCH/shared"
}

# reads_with SWITCH STORE OUTPUT
reads_with() {
    [ -x "$SCRATCH/reader$1" ] || "$CC" -I. "$1" -DZARR_NO_SIMD tests/compile/reader.c -o "$SCRATCH/reader$1" -pthread
    "$SCRATCH/reader$1" "$SCRATCH/$2" | grep -q "$3"
}

"$BUILD/examples/hello" "$SCRATCH/v3"
mkdir -p "$SCRATCH/v2/image"
echo '{"zarr_format": 2, "shape": [256, 8], "chunks": [8, 8], "dtype": "<i4", "order": "C", "fill_value": 5}' >"$SCRATCH/v2/image/.zarray"
for test in exports_only_zarr_names has_no_writable_global defines_only_zarr_macros two_static_copies_link; do
    check "$test" "$test"
done
check "ZARR_NO_WRITE reads v3" reads_with -DZARR_NO_WRITE v3 '^200007 $'
check "ZARR_NO_WRITE reads v2" reads_with -DZARR_NO_WRITE v2 '^5 $'
check "ZARR_NO_V2 reads v3" reads_with -DZARR_NO_V2 v3 '^200007 $'
check "ZARR_NO_V2 names itself" reads_with -DZARR_NO_V2 v2 ZARR_NO_V2
