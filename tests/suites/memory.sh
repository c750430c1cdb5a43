#!/bin/bash
# zarr_array_memory against real pools, built as for a board and with every codec; and the pages that a read maps.
# `make firmware-soak` runs it for longer.
. tests/safety/scratch.sh
need_codecs "$CC"
build "$BUILD"/firmware/memory_test-{tiny,small,full}
"$BUILD/firmware/memory_test-tiny" "$SCRATCH" "${MEMORY_LAYOUTS:-1000}" "${MEMORY_APPENDS:-100000}"
"$BUILD/firmware/memory_test-small" "$SCRATCH" "${MEMORY_LAYOUTS:-1000}" 1000
"$BUILD/firmware/memory_test-full" "$SCRATCH" "${MEMORY_LAYOUTS:-1000}" 1000
if [ "$(uname)" = Linux ]; then
    build "$BUILD/safety/address/fresh_pages"
    "$BUILD/safety/address/fresh_pages"
fi
