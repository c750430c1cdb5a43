#!/bin/bash
# Interleaved operations, locks, the streaming appender memory images and datasets, under ASan.
. tests/safety/scratch.sh
need_codecs "$CC"
for program in "$BUILD"/safety/address/{interleavings,locks,streaming,converting,images,datasets}; do
    build "$program"
    "$program"
done
