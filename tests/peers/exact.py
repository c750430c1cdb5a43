"""Conversion between types of number in exact fractions: the model for zarr_convert and cast_value."""

import math
from fractions import Fraction
from functools import cache

import ml_dtypes
import numpy as np

SMALL_FLOATS = [name for name in ml_dtypes.__all__ if name.startswith(("float", "bfloat"))]
SMALL_INTEGERS = ["int2", "int4", "uint2", "uint4"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)] + SMALL_INTEGERS
FLOATS = ["float16", "float32", "float64", *SMALL_FLOATS]
ROUNDINGS = ["nearest-even", "towards-zero", "towards-positive", "towards-negative", "nearest-away"]


def dtype_of(name: str) -> np.dtype:
    return np.dtype(getattr(ml_dtypes, name, name))


def to_memory(numbers: list[float], name: str) -> np.ndarray:
    """A small integer travels as a whole byte."""
    if name in SMALL_INTEGERS:
        return np.array(numbers, "i1").view(dtype_of(name))
    return np.array(numbers, "f8" if name in FLOATS else name).astype(dtype_of(name))


def from_memory(values: np.ndarray) -> list[float]:
    name = values.dtype.name
    return (values.view("i1") if name in SMALL_INTEGERS else values.astype("f8") if name in FLOATS else values).tolist()


@cache
def samples(name: str) -> list[float]:
    """Every value of a type of one byte; of a wider one, its ends, powers of two, ties, and some at random."""
    rng, dtype = np.random.default_rng(1), dtype_of(name)
    if name in INTEGERS:
        info = ml_dtypes.iinfo(dtype)
        near = [
            sign * 2**power + step
            for power in range(0, 65, 1 if info.bits < 17 else 4)
            for step in (-1, 0, 1)
            for sign in (1, -1)
        ]
        return sorted(
            {
                n
                for n in [*near, *range(-20, 21), 2**53 + 1, 2**24 + 1, int(info.max), int(info.min)]
                if info.min <= n <= info.max
            }
        )
    info = ml_dtypes.finfo(dtype)
    with np.errstate(all="ignore"):
        if dtype.itemsize == 1:
            return np.arange(2**info.bits, dtype="u1").view(dtype).astype("f8").tolist()
        chosen = [
            0.0,
            -0.0,
            math.nan,
            math.inf,
            -math.inf,
            float(info.max),
            float(info.smallest_subnormal),
            2.0**63,
            2.0**64,
        ]
        chosen += [n / 8 for n in range(-28, 29)] + [
            127.5,
            -128.5,
            255.5,
            448,
            464,
            465,
            65504,
            65519,
            65520,
            1 + 2**-8,
        ]
        chosen += (rng.normal(size=40) * 2.0 ** rng.integers(-30, 40, 40)).tolist()
        return np.array(chosen).astype(dtype).astype("f8").tolist()


def round_whole(number: Fraction, rounding: str) -> int:
    if rounding == "nearest-away":
        return int(math.copysign(1, number)) * math.floor(abs(number) + Fraction(1, 2))
    return dict(zip(ROUNDINGS, (round, math.trunc, math.ceil, math.floor), strict=False))[rounding](number)


@cache
def has(name: str, special: str) -> bool:
    with np.errstate(all="ignore"):
        return repr(float(np.array(float(special)).astype(dtype_of(name)))) == special


def cast(number: float, name: str, rounding: str = "nearest-even") -> tuple[float, bool]:
    """The rounded number and whether the type holds it."""
    if name in INTEGERS:
        info = ml_dtypes.iinfo(dtype_of(name))
        whole = round_whole(Fraction(number), rounding) if math.isfinite(number) else number
        return whole, info.min <= whole <= info.max
    info = ml_dtypes.finfo(dtype_of(name))
    if not math.isfinite(number):
        return number, has(name, repr(abs(number)))
    if number == 0 or (number < 0 and name.endswith("fnu")):
        return float(number), not name.endswith("fnu")
    magnitude = abs(Fraction(number))
    exponent = max(magnitude.numerator.bit_length() - magnitude.denominator.bit_length(), info.minexp)
    quantum = Fraction(2) ** (exponent - info.nmant)
    rounded = round_whole(Fraction(number) / quantum, rounding) * quantum
    if name.endswith("fnu"):
        rounded = max(rounded, quantum)
    fits = abs(rounded) <= Fraction(float(info.max))
    return math.copysign(rounded if fits else math.inf, number), fits


def clamp(number: float, name: str) -> float:
    info = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(dtype_of(name))
    kind = int if name in INTEGERS else float
    return kind(info.max) if number > 0 else kind(info.min) if number <= 0 else 0


def alike(numbers: list[float], name: str) -> list[str | float]:
    """Makes NaN equal to itself, and tells the zeros apart where the type does."""
    return [repr(n + 0.0 if name.endswith("uz") else n) if name in FLOATS else n for n in numbers]
