version: "1.1.0"
description: Reads and writes Zarr v3 and v2, in one C header
license: MIT OR Unlicense
dependencies:
  idf: ">=5.0"
