#!/bin/bash
# Failed allocations and store calls, a full disk, odd file systems and the user's own files, under ASan.
. tests/safety/scratch.sh
need_codecs "$CC"
for program in "$BUILD"/safety/address/{failures,refusals,file_systems,neighbours,grouped}; do
    build "$program"
    "$program"
done
