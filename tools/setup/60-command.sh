# shellcheck shell=bash
# What the command's pictures need, and Info-ZIP as a peer of the zip store.
apt_install libpng-dev libpng-dev:arm64 zip unzip
