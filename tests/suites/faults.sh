#!/bin/bash
# Failed allocations and store calls, a full disk and a read-only directory, under ASan.
. tests/safety/scratch.sh
need_codecs "$CC"
for program in "$BUILD"/safety/address/{failures,refusals}; do
    build "$program"
    "$program"
done
