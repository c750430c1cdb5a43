#!/bin/bash
# What we write, read by xarray, GDAL and zarr-python 2: the weather, OME-Zarr and bz2 examples, and each codec and type.
. tests/suite.sh
export GDALMDIMINFO=${GDALMDIMINFO:-$DEPS/gdal/bin/gdalmdiminfo} PYTHON_ZARR2=${PYTHON_ZARR2:-/usr/bin/python3}
need "$GDALMDIMINFO"
need_library "$CC" bzlib.h -lbz2
need_codecs "$CC"
need_peers
"$PYTHON_ZARR2" -c 'from importlib.metadata import version; assert version("zarr") < "3"' 2>/dev/null ||
    skip "$PYTHON_ZARR2 lacks zarr-python 2"
build "$BUILD"/examples/{weather,ome_image,bz2_codec,loader} "$BUILD/libzarr.so"
PYTHONPATH=tests/peers run_pytest tests/readers/test_{examples,layouts,datasets,live_shards}.py
