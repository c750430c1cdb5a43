#!/bin/bash
# The unit tests under ASan and UBSan, with the built-in LZ4 and with liblz4.
. tests/safety/scratch.sh
need_codecs "$CC"
need_library "$CC" stdio.h -fsanitize=address,undefined
build "$BUILD"/unit/{sanitized-builtin,sanitized}
"$BUILD/unit/sanitized-builtin" "$SCRATCH"
MODEL_ARRAYS=${MODEL_ARRAYS:-60} "$BUILD/unit/sanitized" "$SCRATCH" # Only its LZ4 differs.
