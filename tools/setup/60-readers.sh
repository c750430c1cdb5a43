# shellcheck shell=bash
# More readers of what we write, the fuzzers' references, and the coverage report. Debian's GDAL predates Zarr v3.
apt_install python3-zarr libbz2-dev libsnappy-dev gcovr
conda_env gdal libgdal-core
