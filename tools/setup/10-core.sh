# shellcheck shell=bash
# Compilers, checkers, the compression libraries and the peers.
apt_install gcc g++ make clang clang-format clang-tidy libclang-rt-14-dev tcc musl-tools shellcheck \
    libzstd-dev liblz4-dev zlib1g-dev libdeflate-dev libblosc-dev qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
as_root dpkg --add-architecture arm64
apt_install libzstd-dev:arm64 liblz4-dev:arm64 zlib1g-dev:arm64
conda_env peers python=3.12 zarr tensorstore xarray dask s3fs ml_dtypes scipy cftime pytest ruff
