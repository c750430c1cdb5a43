"""python-blosc2 as a contestant: the same values, chunks and codec, in its own file format.

It needs a newer Python than the other peers have, so it runs this file as a process of its own, and takes one order a
line: blosc2_peer.py VALUES.npy ARRAY.b2nd SETTINGS.json
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

NAME = "python-blosc2"
PYTHON = Path(os.environ.get("DEPS", Path.home() / ".cache/zarr.h")) / "blosc2/bin/python"


@contextmanager
def started(folder: Path, values: np.ndarray, settings: dict) -> Iterator[Callable[[str], bool]]:
    """Gives a function that sends an order, and returns the answer once it is done."""
    np.save(folder / "values.npy", values)
    command = [PYTHON, __file__, folder / "values.npy", folder / "array.b2nd", json.dumps(settings)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:

        def order(word: str) -> bool:
            print(word, file=process.stdin)
            return json.loads(process.stdout.readline())

        yield order


def serve() -> None:
    import blosc2

    values, path, settings = np.load(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
    shuffle = blosc2.Filter[settings["shuffle"].upper()]
    codec, threads = blosc2.Codec[settings["codec"].upper()], settings["threads"]
    cparams = blosc2.CParams(codec=codec, clevel=settings["level"], filters=[shuffle], nthreads=threads)
    dparams, array, result = blosc2.DParams(nthreads=threads), None, None
    for word in map(str.strip, sys.stdin):
        if word == "create":
            layout = {"chunks": settings["chunks"], "cparams": cparams, "dparams": dparams}
            array = blosc2.empty(values.shape, values.dtype, urlpath=path, mode="w", **layout)
        elif word == "write":
            array[...] = values
        elif word == "read":
            result = array[...]
        elif word == "drop":
            result = None
        print(json.dumps(word != "check" or bool(np.array_equal(array[...] if result is None else result, values))))
        sys.stdout.flush()


if __name__ == "__main__":
    serve()
