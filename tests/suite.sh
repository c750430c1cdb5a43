# shellcheck shell=bash
# What every suite in tests/suites starts with. A suite runs from the project's root, prints one or more lines of
# "N passed, N failed", and exits with 77 if it lacks a tool.
set -euo pipefail
: "${BUILD:=build}" "${CC:=cc}" "${DEPS:=${ZARR_DEPS:-$HOME/.cache/zarr.h}}" "${PYTHON:=$DEPS/peers/bin/python}"
export BUILD DEPS PYTHON
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT

skip() {
    echo "SKIP: $*"
    exit 77
}

# need PROGRAM...
need() {
    local program
    for program; do command -v "$program" >/dev/null || skip "$program is not installed"; done
}

# need_library COMPILER HEADER FLAG...
need_library() {
    printf '#include <%s>\nint main(void) { return 0; }\n' "$2" |
        "$1" -x c - -o "$SCRATCH/probe" "${@:3}" 2>/dev/null || skip "$1 cannot build with $2 ${*:3}"
}

need_codecs() {
    need_library "${1:-$CC}" zstd.h -lzstd -llz4 -lz
}

need_peers() {
    "$PYTHON" -c 'import pytest, tensorstore, xarray, zarr' 2>/dev/null ||
        skip "$PYTHON lacks zarr, tensorstore, xarray or pytest"
}

# Suites run side by side and share what they build. So each target on the way, after all that it is made from, is
# brought up to date under a lock of its own.
# build [VARIABLE=VALUE]... TARGET...
build() {
    local argument target targets settings=(-s)
    if ! command -v flock >/dev/null; then # Then tests/run.sh runs one suite at a time.
        make -s "$@"
        return
    fi
    for argument; do [[ $argument != *=* ]] || settings+=("$argument"); done
    targets=$(LC_ALL=C make -nB --debug=b "$@" | sed -n 's/^ *Must remake target .\(.*\).\.$/\1/p')
    mkdir -p "$BUILD/locks"
    for target in ${targets:?}; do flock "$BUILD/locks/${target//\//_}" make "${settings[@]}" "$target" || return; done
}

# check NAME COMMAND...: one test, which passes if the command does.
check() {
    if "${@:2}"; then echo "$1: 1 passed, 0 failed"; else echo "FAILED $1: 0 passed, 1 failed"; fi
}

run_pytest() {
    "$PYTHON" -m pytest -q -p no:cacheprovider --basetemp "$SCRATCH/pytest" "$@"
}
