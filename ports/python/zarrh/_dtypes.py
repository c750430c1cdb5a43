"""NumPy's data types as the library's, and back."""

import importlib
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Values = npt.NDArray[Any]
DType = np.dtype[Any]
TEXT: DType = np.dtypes.StringDType()

_SIZED = {"S": "null_terminated_bytes", "U": "fixed_length_utf32", "V": "raw_bytes"}
_TIMES = {"M": "numpy.datetime64", "m": "numpy.timedelta64"}
_WIDENED = {"int2": "int8", "int4": "int8", "uint2": "uint8", "uint4": "uint8"}
_VARIABLE = {"string": TEXT, "bytes": np.dtype(object)}


class Field(NamedTuple):
    """A zarr_field. An array's own type is one without a name."""

    name: str
    type: str
    value_size: int = 0
    time_unit: str | None = None
    shape: tuple[int, ...] = ()
    fields: tuple["Field", ...] = ()


def is_variable(dtype: DType) -> bool:
    """Whether values differ in length. They then travel as lists."""
    return dtype.kind in "TO"


def to_field(given: object, name: str = "") -> Field:
    """`str` and `bytes` stand for values of any length, as in zarr-python."""
    if given is str or (isinstance(given, str) and given in ("str", "string")):
        return Field(name, "string")
    if given is bytes or (isinstance(given, str) and given in ("bytes", "variable_length_bytes")):
        return Field(name, "bytes")
    whole: DType = np.dtype(given)  # type: ignore[call-overload]
    dtype, shape = whole.subdtype or (whole, ())
    if dtype.names is not None:
        return Field(name, "struct", shape=shape, fields=tuple(to_field(dtype[n], n) for n in dtype.names))
    if dtype.kind == "O":
        raise TypeError("dtype=object is ambiguous: use str or bytes")
    if dtype.kind == "T" or (dtype.kind == "U" and dtype.itemsize == 0):
        return Field(name, "string")
    if dtype.kind in _TIMES:
        unit, count = np.datetime_data(dtype)
        return Field(name, _TIMES[dtype.kind], time_unit=unit if count == 1 else f"{count}{unit}", shape=shape)
    if issubclass(dtype.type, np.flexible):
        return Field(name, _SIZED[dtype.kind], dtype.itemsize, shape=shape)
    return Field(name, dtype.name, shape=shape)


def to_dtype(field: Field) -> DType:
    """Always in the CPU's byte order, and without padding."""
    if field.type == "struct":
        members = [Field(*member) for member in field.fields]
        return np.dtype([(member.name, to_dtype(member), member.shape) for member in members])
    if field.type in _VARIABLE:
        return _VARIABLE[field.type]
    for kind, name in _SIZED.items():
        if field.type == name:
            return np.dtype(f"{kind}{field.value_size // (4 if kind == 'U' else 1)}")
    for kind, name in _TIMES.items():
        if field.type == name:
            return np.dtype(f"{kind}8" if field.time_unit == "generic" else f"{kind}8[{field.time_unit}]")
    if hasattr(np, name := _WIDENED.get(field.type, field.type)):
        return np.dtype(name)
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    except (ImportError, AttributeError):
        raise TypeError(f"NumPy has no type for {name}; the package ml_dtypes adds the small floats") from None
    return np.dtype(scalar)
