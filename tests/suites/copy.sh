#!/bin/bash
# What zarr copy keeps, spares and refuses; random commands, some killed, among foreign files.
. tests/safety/scratch.sh
need cc
need_codecs "$CC"
need_peers
build "$BUILD/zarr" "$BUILD/commit_rows"
for switches in "-std=c99 -x c" "-std=c++11 -x c++" "-std=c99 -x c -DZARR_NO_OS"; do
    read -r -a flags <<<"${WARNINGS:--Wall -Wextra} $switches"
    check "zarr_copy.h with $switches" "$CC" "${flags[@]}" -Werror -I. -DZARR_COPY_IMPLEMENTATION -fsyntax-only ports/zarr_copy.h
done
run_pytest tests/peers/test_copy_*.py tests/peers/test_daily_commands.py tests/peers/test_random_commands.py
