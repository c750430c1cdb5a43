#!/bin/bash
# No warning from any compiler, with any build switch.
. tests/suite.sh
need gcc g++ clang clang++ tcc musl-gcc {x86_64,aarch64}-linux-gnu-gcc
need_codecs gcc
read -r -a strict <<<"${WARNINGS:?run this through make test} -Werror -I."
codecs=(-DZARR_USE_ZSTD -DZARR_USE_LZ4 -DZARR_USE_ZLIB)
compilers=("gcc -std=c99 -Wmissing-prototypes -Wstrict-prototypes" "clang -std=c99" "g++ -std=c++11 -x c++" "clang++ -std=c++11 -x c++")

# compiles "COMPILER AND FLAGS" FLAG...
compiles() {
    local compiler
    read -r -a compiler <<<"$1"
    "${compiler[@]}" "${strict[@]}" "${@:2}" -c tests/compile/includer.c -o "$SCRATCH/out.o"
}

runs() {
    "$@" examples/hello.c -o "$SCRATCH/hello" -lpthread && "$SCRATCH/hello" "$SCRATCH/hello.zarr" | grep -q 101202
}

# A header that says it is 1.4.5's, the last release without what we need.
names_the_least_zstd() {
    mkdir -p "$SCRATCH/old" && echo '#define ZSTD_VERSION_NUMBER 10405' >"$SCRATCH/old/zstd.h"
    : >"$SCRATCH/old/zstd_errors.h"
    ! gcc -E -I. -I"$SCRATCH/old" -DZARR_USE_ZSTD tests/compile/includer.c -o "$SCRATCH/out.i" 2>"$SCRATCH/errors" &&
        grep -q 'needs zstd 1.4.7 or later' "$SCRATCH/errors"
}

check "an old zstd is refused by its version" names_the_least_zstd
# GCC finds unused functions only while it generates code; Clang finds them here.
for switches in "${codecs[@]}" -DZARR_{NO_OS,NO_WRITE,NO_V2,NO_SHARDS,NO_SIMD,TINY,STATIC} "${codecs[*]} -DZARR_NO_WRITE" \
    "-DZARR_NO_OS -DZARR_NO_WRITE -DZARR_NO_V2 -DZARR_NO_SIMD -DZARR_TINY -DZARR_STATIC"; do
    for compiler in "${compilers[@]}"; do check "$compiler $switches" compiles "$compiler $switches" -fsyntax-only; done
    # shellcheck disable=SC2086
    check "tcc $switches" tcc -std=c99 -Wall -Werror -I. $switches -c tests/compile/includer.c -o "$SCRATCH/out.o"
done
for compiler in "gcc -std=gnu11 -D_GNU_SOURCE" "g++ -std=c++20 -x c++" "clang++ -std=c++20 -x c++" \
    "clang --target=aarch64-linux-gnu -std=c99"; do
    check "$compiler" compiles "$compiler" -O2 -fsyntax-only "${codecs[@]}"
done

# Some warnings come from the optimiser. The other suites build the library with GCC at -Og, -O1, -O2 and -Os, and in CI
# with -Werror. Clang's optimiser warns only of a loop that it was told to unroll and cannot.
check "g++ -O3" compiles "g++ -std=c++11 -x c++" -O3 "${codecs[@]}"
for target in {x86_64,aarch64}-linux-gnu; do
    check "clang -O2 for $target" clang --target="$target" -std=c99 "${strict[@]}" -O2 -c -x c - -o "$SCRATCH/out.o" \
        < <(printf '#include "%s"\n' src/kernels/*.c)
done
check "each source alone" gcc -std=c99 "${strict[@]}" "${codecs[@]}" -fsyntax-only src/*/*.c
check "each source of a port alone" gcc -std=c99 "${strict[@]}" -pthread -Iports -fsyntax-only ports/src/{zip,http,s3}/*.c
check "the ports as C++20" g++ -std=c++20 "${strict[@]}" -fsyntax-only -x c++ - < <(
    for port in s3 zip cf copy stream ring rom conformance; do
        printf '#define ZARR_%s_IMPLEMENTATION\n#include "ports/zarr_%s.h"\n' "${port^^}" "$port"
    done
)
check "the command" gcc -std=c99 "${strict[@]}" -D_GNU_SOURCE -Iports -fsyntax-only examples/zarr/*.c
check "tcc's program runs" runs tcc -std=c99 -Wall -Werror -I.
check "musl's program runs" runs musl-gcc -std=c99 -static "${strict[@]}"
