#!/bin/bash
# Compiles and links for macOS. Nothing here can run the result.
. tests/suite.sh
zig=$DEPS/zig/bin/zig
need "$zig"
read -r -a warnings <<<"${WARNINGS:--Wall -Wextra}"
export ZIG_GLOBAL_CACHE_DIR=$DEPS/zig-cache ZIG_LOCAL_CACHE_DIR=$SCRATCH

links() {
    "$zig" cc -target "$1" -std=c99 -O0 -fno-sanitize=undefined "${warnings[@]}" -Werror -I. \
        examples/many_appenders.c -o "$SCRATCH/$1"
}

asks_for_a_full_sync() {
    "$zig" cc -target aarch64-macos -std=c99 -E -P -DZARR_IMPLEMENTATION -x c zarr.h >"$SCRATCH/expanded.c" &&
        grep -q 'fcntl((int)file, 51)' "$SCRATCH/expanded.c"
}

# Those of the command's files that ask for a file's times, which macOS names its own way.
the_command_compiles() {
    local source
    while read -r source; do
        "$zig" cc -target aarch64-macos -std=c99 -O0 -D_GNU_SOURCE -Werror -I. -Iports -c "$source" -o "$SCRATCH/part.o" || return
    done < <(grep -l sys/stat.h examples/zarr/*.c)
}

check "the command" the_command_compiles
check "Apple silicon" links aarch64-macos
check Intel links x86_64-macos
check F_FULLFSYNC asks_for_a_full_sync
