#!/bin/bash
# ports/zarr_codecs.h, the reshape codec and the small complex types, against their peers.
. tests/safety/scratch.sh
need_codecs "$CC"
need_library "$CC" zfp.h -lzfp -llzma -lbz2 -fsanitize=address,undefined
need_peers
/usr/bin/python3 -c 'import numcodecs, zfpy' 2>/dev/null || skip "zfpy is not installed"
build "$BUILD/zarr-sanitized"
all="-DZARR_CODECS_USE_BZ2 -DZARR_CODECS_USE_LZMA -DZARR_CODECS_USE_ZFP"
for switches in "-std=c++11 -x c++ $all" "-std=c99 -x c $all" "-std=c99 -x c"; do
    read -r -a flags <<<"${WARNINGS:--Wall -Wextra} $switches"
    check "zarr_codecs.h with $switches" "$CC" "${flags[@]}" -Werror -I. -DZARR_CODECS_IMPLEMENTATION -fsyntax-only ports/zarr_codecs.h
done
ZARR_COMMAND=$BUILD/zarr-sanitized run_pytest tests/peers/test_more_codecs.py
