#!/bin/bash
# The unit tests under ASan and UBSan, with the built-in codecs and with the libraries.
. tests/suite.sh
need_codecs "$CC"
need_library "$CC" stdio.h -fsanitize=address,undefined
build "$BUILD/unit/sanitized" "$BUILD/unit/sanitized-full"
"$BUILD/unit/sanitized" "$SCRATCH"
"$BUILD/unit/sanitized-full" "$SCRATCH"
