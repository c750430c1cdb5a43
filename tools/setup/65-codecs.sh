# shellcheck shell=bash
# What ports/zarr_codecs.h links, and the module behind numcodecs' zfp codec.
apt_install libbz2-dev liblzma-dev libzfp-dev
conda_env zfpy python=3.12 zfpy
