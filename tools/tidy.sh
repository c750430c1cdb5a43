#!/bin/bash
# Runs clang-tidy on the C files named, or on all of them. A file named tidy.flags, in a source's folder or beside it as
# SOURCE.flags, adds compiler flags; DEPS in it stands for the folder of installed dependencies.
set -euo pipefail
cd "$(dirname "$0")/.."
DEPS=${DEPS:-${ZARR_DEPS:-$HOME/.cache/zarr.h}}

if [ $# != 1 ]; then
    if [ $# = 0 ]; then find src ports examples tests -name '*.c' -o -name '*.cpp'; else printf '%s\n' "$@"; fi |
        xargs -n 1 -P "${JOBS:-2}" bash tools/tidy.sh
    exit
fi

flags=(-std=c99 -I. -Itests -Iports)
[[ $1 != *.cpp ]] || flags+=(-std=c++11)
# The library is checked in src/, and not once more in each program that holds it.
grep -q zarri_ "$1" || flags+=(-DZARR_SINGLE_HEADER_IMPLEMENTED)
for list in "$1.flags" "$(dirname "$1")/tidy.flags"; do
    [ -f "$list" ] || continue
    read -r -d '' -a extra < <(sed "s|DEPS|$DEPS|g" "$list") || true
    flags+=("${extra[@]}")
    break
done
# The analyser takes unvisited code first, and stops after so many steps in a function. make lint-deep allows more.
flags+=(-Xclang -analyzer-config -Xclang "max-nodes=${TIDY_STEPS:-30000}")
clang-tidy --quiet "$1" -- "${flags[@]}" 2>&1 | { grep -v 'generated\.$' || true; }
