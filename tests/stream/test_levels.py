"""Levels equal NumPy's, for every type, method and set of kernels."""

import functools
import itertools
import platform
import subprocess

import numpy as np
import pytest
from streaming import BUILD, METHODS, pyramid

DTYPES = dict(zip(["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"], range(2, 10), strict=True)) | {"f4": 11, "f8": 12}
SCALAR, SSE2, AVX2, NEON = 1, 2, 3, 4
HOST = BUILD / "stream/pyramids-sanitized"
PROGRAMS = {
    "scalar": [HOST, SCALAR],
    "aarch64": ["qemu-aarch64", BUILD / "aarch64-linux-gnu/stream/pyramids-full", NEON],
    "armv7": ["qemu-arm", BUILD / "cross/arm/pyramids", NEON],
} | ({"sse2": [HOST, SSE2], "avx2": [HOST, AVX2]} if platform.machine() == "x86_64" else {})


def picture(random, dtype, shape):
    """Half of it is extremes, in patches, so that whole blocks of 2 x 2 have them too."""
    if np.dtype(dtype).kind == "f":
        limits = np.finfo(dtype)
        usual = random.normal(size=shape).astype(dtype)
        extremes = [limits.min, limits.max, limits.smallest_subnormal, limits.tiny, 0, -0.0, np.inf, -np.inf, np.nan]
    else:
        limits = np.iinfo(dtype)
        usual = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        extremes = [limits.min, limits.min + 1, limits.max - 1, limits.max, 0, 1]
    patches = random.choice(np.array(extremes, dtype), shape).repeat(3, 0).repeat(3, 1)[: shape[0], : shape[1]]
    return np.where(np.arange(shape[0])[:, None] < shape[0] // 2, usual, patches)


@functools.cache
def cases():
    random = np.random.default_rng(1)
    sizes = [((1, 1), 2), ((7, 1), 3), ((2, 128), 2), ((37, 203), 4)]
    plans = list(itertools.product(DTYPES, METHODS, sizes))
    plans.append(("u2", "mean", ((301, 1027), 9)))  # Several bands of rows, and levels beyond a band's.
    return [
        (method, pyramid(picture(random, dtype, shape), levels, method)) for dtype, method, (shape, levels) in plans
    ]


@pytest.mark.parametrize("kernels", PROGRAMS)
def test_levels_equal_numpys(kernels):
    requests = b""
    for method, (frame, *smaller) in cases():
        header = [DTYPES[frame.dtype.str[1:]], METHODS.index(method), *frame.shape, len(smaller) + 1]
        requests += np.array(header, "u4").tobytes() + frame.tobytes()
    done = subprocess.run(list(map(str, PROGRAMS[kernels])), input=requests, capture_output=True)
    assert done.returncode == 0, (done.stderr, done.stdout[-300:])
    offset = 0
    for method, levels in cases():
        for level in levels:
            ours = np.frombuffer(done.stdout, level.dtype, level.size, offset).reshape(level.shape)
            np.testing.assert_array_equal(ours, level, f"{method} of {level.dtype}", strict=True)
            offset += level.nbytes
    assert offset == len(done.stdout)


def test_the_model_leaves_padding_out():
    assert pyramid(np.array([[1, 2, 9], [3, 4, 6], [5, 6, 7]], "u8"), 2)[1].tolist() == [[2, 8], [6, 7]]
