#!/bin/bash
# The CF port against xarray and cftime, on files that xarray encoded and on ferret-datasets.
. tests/safety/scratch.sh
need_codecs "$CC"
need_peers
"$PYTHON" -c 'import cftime, scipy' 2>/dev/null || skip "$PYTHON lacks cftime or SciPy"
[ -d /usr/share/ferret-vis/data ] || skip "ferret-datasets is not installed"
build "$BUILD/libzarr-cf.so"
for switches in "-std=c++11 -x c++" "-std=c99 -x c -DZARR_NO_OS -DZARR_NO_WRITE"; do
    read -r -a flags <<<"${WARNINGS:--Wall -Wextra} $switches"
    check "zarr_cf.h with $switches" "$CC" "${flags[@]}" -Werror -I. -DZARR_CF_IMPLEMENTATION -fsyntax-only ports/zarr_cf.h
done
run_pytest tests/peers/test_cf{,_times,_select}.py
