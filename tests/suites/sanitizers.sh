#!/bin/bash
# The unit tests under ASan and UBSan, with the built-in LZ4 and with liblz4.
. tests/safety/scratch.sh
need_codecs "$CC"
need_library "$CC" stdio.h -fsanitize=address,undefined
for program in "$BUILD"/unit/{sanitized-builtin,sanitized}; do
    build "$program"
    "$program" "$SCRATCH"
done
