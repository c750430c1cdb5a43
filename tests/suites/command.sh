#!/bin/bash
# The zarr command's copies, datasets, CSV, types, .npy files and pictures, the zip store, and the command's static aarch64 build.
. tests/safety/scratch.sh
need zip unzip aarch64-linux-gnu-gcc qemu-aarch64
need_codecs "$CC"
need_library "$CC" png.h -lpng
need_library "$CC" csv.h -lcsv
need_library aarch64-linux-gnu-gcc png.h -static -lcsv -lpng -lzstd -llz4 -lz -lm
need_peers
"$PYTHON" -c 'import ml_dtypes, PIL' 2>/dev/null || skip "$PYTHON lacks ml_dtypes or Pillow"
[ -d /usr/share/ferret-vis/data ] || skip "ferret-datasets is not installed"
arm=(CROSS=aarch64-linux-gnu- BUILD="$BUILD/aarch64-linux-gnu")
build "$BUILD/zarr" "$BUILD/zip/store"
build "${arm[@]}" "$BUILD/aarch64-linux-gnu/full.o"
build "${arm[@]}" CFLAGS=-O0 WITH_CURL= "$BUILD/aarch64-linux-gnu/zarr"
mkdir "$SCRATCH/zip"
"$BUILD/zip/store" "$SCRATCH/zip"
for switches in "-std=c++11 -x c++" "-std=c99 -x c -DZARR_NO_OS" "-std=c99 -x c -DZARR_NO_WRITE"; do
    read -r -a flags <<<"${WARNINGS:--Wall -Wextra} $switches"
    check "zarr_zip.h with $switches" "$CC" "${flags[@]}" -Werror -I. -DZARR_ZIP_IMPLEMENTATION -fsyntax-only ports/zarr_zip.h
done
run_pytest tests/peers/test_zip{,_writing}.py tests/peers/test_command_{copy,csv,datasets,faults,large,types,builds}.py
