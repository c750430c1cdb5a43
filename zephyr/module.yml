name: zarr
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
