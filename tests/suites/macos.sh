#!/bin/bash
# Compiles and links for macOS and FreeBSD. Nothing here can run the result.
. tests/suite.sh
zig=$DEPS/zig/bin/zig
need "$zig"
read -r -a warnings <<<"${WARNINGS:--Wall -Wextra}"
export ZIG_GLOBAL_CACHE_DIR=$DEPS/zig-cache ZIG_LOCAL_CACHE_DIR=$SCRATCH

# links TARGET [FLAG...]
links() {
    "$zig" cc -target "$1" -std=c99 -O0 -fno-sanitize=undefined "${warnings[@]}" -Werror -I. "${@:2}" \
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

# The header spells out the constants that a feature macro can hide.
constants_are_right() {
    "$zig" cc -target "$1" -std=c11 -Werror -I. -c tests/compile/constants.c -o "$SCRATCH/part.o"
}

compiles_strictly() {
    "$zig" cc -target "$1" -std=c99 -O0 -fno-sanitize=undefined "${warnings[@]}" -Werror "$2" -I. -c -x c - \
        -o "$SCRATCH/part.o" < <(printf '#include "%s"\n' src/os/posix*.c)
}

for target in aarch64-macos x86_64-freebsd; do
    check "the constants of $target" constants_are_right "$target"
    for macro in -D_POSIX_C_SOURCE={200112L,200809L} -D_XOPEN_SOURCE=700; do
        check "$target $macro" compiles_strictly "$target" "$macro"
    done
done
check "the command" the_command_compiles
check "Apple silicon" links aarch64-macos
check "Intel, with a feature macro" links x86_64-macos -D_POSIX_C_SOURCE=200809L
check FreeBSD links x86_64-freebsd -D_POSIX_C_SOURCE=200809L -pthread
check F_FULLFSYNC asks_for_a_full_sync
