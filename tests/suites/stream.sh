#!/bin/bash
# Frame streams: a model, faults and the queue; levels against NumPy on each CPU; the command, with kills and on MinIO.
. tests/safety/scratch.sh
need c++ tcc strace x86_64-w64-mingw32-gcc {aarch64-linux-gnu,arm-linux-gnueabihf}-gcc qemu-{aarch64,arm}
need "$DEPS/s3-servers/bin/minio" "$DEPS/ome/bin/python"
need_codecs "$CC"
need_library "$CC" curl/curl.h -lcurl -lexpat
need_peers
build "$BUILD"/stream/{unit-sanitized,unit-tsan,pyramids-sanitized} "$BUILD/cross/arm/pyramids" "$BUILD/zarr"
build CROSS=aarch64-linux-gnu- BUILD="$BUILD/aarch64-linux-gnu" "$BUILD/aarch64-linux-gnu/stream/pyramids-full"
for way in "$CC -std=c99 -x c" "c++ -std=c++11 -x c++" "$CC -std=c99 -x c -DZARR_NO_OS" \
    "x86_64-w64-mingw32-gcc -std=c99 -x c"; do
    read -r -a command <<<"$way ${WARNINGS:--Wall -Wextra}"
    check "zarr_stream.h with $way" "${command[@]}" -Werror -I. -Iports -fsyntax-only tests/stream/library.c
done
check "zarr_stream.h with tcc" tcc -Wall -Werror -I. -Iports -c tests/stream/library.c -o "$SCRATCH/tcc.o"
"$BUILD/stream/unit-sanitized" "$SCRATCH/unit"
"$BUILD/stream/unit-tsan" "$SCRATCH/races" queue
run_pytest tests/stream
