#!/bin/bash
# Power cuts on littlefs and FatFs, and the examples on emulated boards, all judged by xarray.
. tests/safety/scratch.sh
. tests/firmware/needs.sh
PATH=$PATH:/usr/sbin
need mcopy fsck.fat tsk_recover fsck.exfat
build "$BUILD"/firmware/{{littlefs,fatfs,exfat}/power_cuts,logger-probed.elf,calibration-probed.elf} "$BUILD/littlefs-extract"
build "$BUILD"/firmware/{littlefs/dataset_cuts,fatfs/dataset_cuts,station-probed.elf}
run_pytest -s tests/firmware
