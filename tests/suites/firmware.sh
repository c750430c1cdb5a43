#!/bin/bash
# Power cuts on littlefs and FatFs, and the examples on an emulated micro:bit, all judged by xarray.
. tests/safety/scratch.sh
. tests/firmware/needs.sh
PATH=$PATH:/usr/sbin
need mcopy fsck.fat
build "$BUILD"/firmware/{littlefs/power_cuts,fatfs/power_cuts,littlefs_extract,logger-probed.elf,calibration-probed.elf}
run_pytest -s tests/firmware
