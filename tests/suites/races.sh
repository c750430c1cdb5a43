#!/bin/bash
# Interleaved operations, locks, the streaming appender and memory images, under ASan.
. tests/safety/scratch.sh
need_codecs "$CC"
for program in "$BUILD"/safety/address/{interleavings,locks,streaming,converting,images}; do
    build "$program"
    "$program"
done
