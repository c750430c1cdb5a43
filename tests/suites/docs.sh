#!/bin/bash
# The code and the links in the manual, and the C++ example. The README's code is in the install suite.
. tests/suite.sh
need c++
need_codecs "$CC"
need_library "$CC" stdio.h -fsanitize=address,undefined
need_library "$CC" csv.h -lcsv
need_peers
build "$BUILD/sanitized.o" "$BUILD/zarr" "$BUILD"/examples/{hello,summary}
CC=$CC run_pytest tests/docs

"$BUILD/examples/hello" "$SCRATCH/hello.zarr"
check "the C++ example" [ "$("$BUILD/examples/summary" "$SCRATCH/hello.zarr")" = "image: 65536 values from 0 to 255255" ]
check "its exception" grep -q "no array or group" <("$BUILD/examples/summary" "$SCRATCH/missing" 2>&1)
