"""32 processes open-or-create 100 float16 arrays and append a billion values, durably: billion.py FOLDER"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from many_arrays import count_whole_batches
from processes import BUILD

WORKERS, ARRAYS, BATCHES, SIZE = 32, 100, 100, 100_000


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        settings = [f"workers={WORKERS}", f"arrays={ARRAYS}", f"batches={BATCHES}", f"size={SIZE}", "fork=1", "peak=1"]
        command = [BUILD / "safety/worker", "append-to-many", folder, *settings]
        started = time.perf_counter()
        peak_kib = subprocess.run(command, input=b"\n", stdout=subprocess.PIPE, check=True).stdout
        seconds = time.perf_counter() - started
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"{seconds:.1f} s, of which CPU {usage.ru_utime:.1f} s user and {usage.ru_stime:.1f} s system")
        print(f"peak resident memory of the largest worker: {int(peak_kib.split()[-1]) / 1024:.1f} MiB")
        whole = count_whole_batches(Path(folder), ARRAYS, BATCHES, SIZE)
    print(f"zarr-python finds {whole} of {ARRAYS * BATCHES} batches whole")
    sys.exit(whole != ARRAYS * BATCHES)


if __name__ == "__main__":
    main()
