# shellcheck shell=bash
# What the command's pictures and CSV need, Info-ZIP as a peer of the zip store, and real files with CF attributes.
apt_install libpng-dev libpng-dev:arm64 libcsv-dev libcsv-dev:arm64 zip unzip ferret-datasets
