#!/bin/bash
# The budgets for flash, RAM and stack on a Cortex-M4.
. tests/suite.sh
need arm-none-eabi-gcc python3
bash tests/firmware/size.sh --budgeted
