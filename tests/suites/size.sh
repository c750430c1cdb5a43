#!/bin/bash
# The budgets for flash, RAM and stack on a Cortex-M4.
. tests/suite.sh
need arm-none-eabi-gcc python3
[ -f "${LITTLEFS_DIR:=$DEPS/littlefs}/lfs.h" ] || skip "littlefs is not installed"
export LITTLEFS_DIR
bash tests/firmware/size.sh --budgeted
