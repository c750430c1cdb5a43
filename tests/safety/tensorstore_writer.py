"""The worker's role write-chunks, played by tensorstore: tensorstore_writer.py ARRAY INDEX WORKERS CHUNKS"""

import sys

import numpy as np
import tensorstore

index, workers, chunks = map(int, sys.argv[2:])
array = tensorstore.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": sys.argv[1]}}).result()
for chunk in range(index, chunks, workers):
    print("ready", flush=True)
    input()
    array[chunk * 10 : chunk * 10 + 10].write(np.arange(chunk * 10, chunk * 10 + 10, dtype=np.int32)).result()
