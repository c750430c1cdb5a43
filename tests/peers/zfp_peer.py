"""zfpy and numcodecs' codec on it. Only Debian's Python has them, so each call goes to a process of that one."""

import functools
import io
import pickle
import subprocess
import sys
import threading
from typing import BinaryIO

import numcodecs
import numpy as np

Data = np.ndarray | bytes
TURN = threading.Lock()


def send(stream: BinaryIO, *values: object) -> None:
    """The two sides have different releases of NumPy, whose pickles differ."""
    arrays = [io.BytesIO() for _ in values]
    for file, value in zip(arrays, values, strict=True):
        np.save(file, value) if isinstance(value, np.ndarray) else pickle.dump(value, file)
    pickle.dump(arrays, stream)
    stream.flush()


def receive(stream: BinaryIO) -> list[object]:
    return [np.load(io.BytesIO(file.getvalue()), allow_pickle=True) for file in pickle.load(stream)]


@functools.cache
def server() -> subprocess.Popen[bytes]:
    return subprocess.Popen(["/usr/bin/python3", "-I", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def call(name: str, data: Data, **settings: float) -> Data:
    with TURN:
        send(server().stdin, name, data, settings)
        return receive(server().stdout)[0]


compress_numpy = functools.partial(call, "compress_numpy")
decompress_numpy = functools.partial(call, "decompress_numpy")


class ZFPY(numcodecs.abc.Codec):
    codec_id = "zfpy"

    def __init__(self, **settings: float) -> None:
        vars(self).update(settings)

    def encode(self, values: np.ndarray) -> bytes:
        return call("encode", np.asarray(values), **vars(self))

    def decode(self, data: bytes, out: np.ndarray | None = None) -> np.ndarray:
        return numcodecs.compat.ndarray_copy(call("decode", bytes(data), **vars(self)), out)


def serve() -> None:
    import zfpy

    while sys.stdin.buffer.peek(1):
        name, data, settings = receive(sys.stdin.buffer)
        if name in ("encode", "decode"):
            send(sys.stdout.buffer, getattr(numcodecs.ZFPY(**settings), name)(data))
        else:
            send(sys.stdout.buffer, getattr(zfpy, name)(data, **settings))


if __name__ == "__main__":
    serve()
else:
    numcodecs.register_codec(ZFPY)
