# shellcheck shell=bash
# What ports/zarr_codecs.h links, and numcodecs' zfp codec, which only Debian's Python has.
apt_install libbz2-dev liblzma-dev libzfp-dev python3-zfpy python3-numcodecs
