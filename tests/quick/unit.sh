#!/bin/bash
# For make quick: the unit tests, which include a plain model in C.
. tests/safety/scratch.sh
"$BUILD/unit/full" "$SCRATCH"
