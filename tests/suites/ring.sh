#!/bin/bash
# The flash ring: cuts on a simulated NOR, wear and size, the command, and the whole way from an emulated micro:bit.
. tests/safety/scratch.sh
. tests/firmware/needs.sh
need qemu-ppc g++ clang
need_codecs "$CC"
need_library "$CC" csv.h -lcsv
[ -d "$DEPS/seismometer" ] || skip "ObsPy's test data are not installed"
ring=$BUILD/ring
build "$ring"/{unit,fatfs-drain,cuts-log,cuts-tiny,cuts-unchecked,wear,seismometer.i32,station.elf,portable-{host,powerpc}} "$BUILD/zarr"
"$ring/unit" "$SCRATCH"
"$ring/fatfs-drain"
"$ring/cuts-log" every
"$ring/cuts-tiny" soak 5000
"$ring/cuts-tiny" stuck 250
"$ring/cuts-log" weak 1000
# Each of these has shown a rare fault.
"$ring/cuts-log" seeds 496 1752 1777 1872 1967 4103 6171 6186 7512 8293 13466 15605 19411 30941 36272 46660 96557
"$ring/wear" "$ring/seismometer.i32"
bash tests/ring/size.sh

fails_without_checks() {
    ! "$ring/cuts-unchecked" soak 1000 >"$SCRATCH/control" && grep -q "no wrong row is read" "$SCRATCH/control"
}
check "the cuts notice a ring without checks" fails_without_checks

writes_the_same_when_big_endian() {
    "$ring/portable-host" >"$SCRATCH/here.bin" && qemu-ppc "$ring/portable-powerpc" >"$SCRATCH/there.bin" && cmp "$SCRATCH/here.bin" "$SCRATCH/there.bin"
}
check "a big-endian CPU" writes_the_same_when_big_endian

read -r -a strict <<<"${WARNINGS:--Wall -Wextra} -Werror -I. -Iports -fsyntax-only"
for switches in "-std=c++11 -x c++" "-std=c99 -x c -DZARR_IMPLEMENTATION" "-std=c99 -x c -DZARR_NO_OS -DZARR_TINY" \
    "-std=c99 -x c -DZARR_RING_NO_DATASETS" "-std=c99 -x c -DZARR_NO_WRITE"; do
    read -r -a flags <<<"$switches"
    for compiler in "$CC" clang; do
        check "zarr_ring.h with $compiler $switches" "$compiler" "${strict[@]}" "${flags[@]}" tests/ring/library.c
    done
done
check "each source alone" "$CC" -std=c99 "${strict[@]}" ports/src/ring/*.c
run_pytest -s tests/ring
