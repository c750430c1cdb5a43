#!/bin/bash
# The directory store and the scenarios that need no fork, built with MinGW and run under Wine.
. tests/safety/scratch.sh
need x86_64-w64-mingw32-gcc wine wineserver
[ "$(uname -m)" = x86_64 ] || skip "Wine runs these programs only on x86-64"
need_peers
build "$BUILD"/safety/{worker,windows_files}.exe
export WINEPREFIX=$DEPS/wine-scenarios WINEDEBUG=-all,err+all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
export LC_ALL=C.UTF-8 UNDER_WINE=1
unset TMPDIR # Wine's server outlives the scratch folder by a few seconds.

# Started here, or Wine's own processes would inherit a worker's pipes and keep them open.
mkdir -p "$WINEPREFIX"
wineserver -p20 >/dev/null 2>&1 || true
wine cmd /c exit >/dev/null 2>&1
program=$(realpath "$BUILD/safety/windows_files.exe")
(cd "$SCRATCH" && timeout 120 wine "$program" | tr -d '\r')
run_pytest tests/safety/test_scenarios.py::TestEverywhere tests/safety/test_datasets.py::TestEverywhere
