#!/bin/bash
# The unit tests with nothing but a C compiler, built for speed and for size.
. tests/suite.sh
build "$BUILD/unit/plain" "$BUILD/unit/small"
"$BUILD/unit/plain" "$SCRATCH"
"$BUILD/unit/small" "$SCRATCH" scalar
