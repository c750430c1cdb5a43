#!/bin/bash
# The wider data types, conversion, filters and rectilinear grids, against the peers and exact models.
. tests/suite.sh
need_codecs "$CC"
need_peers
"$PYTHON" -c 'import ml_dtypes' 2>/dev/null || skip "$PYTHON lacks ml_dtypes"
build "$BUILD/libzarr.so"
run_pytest tests/peers/test_{dtypes,conversion,filters,grids,dialects,memory}.py
