"""Casts what a user assigns as NumPy would, but refuses where NumPy would silently store something else."""

import math

import numpy as np

from ._dtypes import DType, Values
from .errors import ValueOverflowError


def refuse_mask(value: object, where: str) -> None:
    has_masked_rows = isinstance(value, (list, tuple)) and np.ma.MaskedArray in set(map(type, value))
    if any(map(np.ma.is_masked, value if has_masked_rows else [value])):  # type: ignore[call-overload]
        raise ValueError(f"{where}: the mask would be lost; call filled() first")


def _from_pandas(item: object) -> object:
    """NumPy would take a time of pandas for one of Python's, and drop its nanoseconds."""
    if not hasattr(item, "to_numpy"):
        return item
    return item.to_numpy() if item == item else None  # NaT is not equal to itself.


def _check_integers(source: Values, dtype: DType, where: str) -> None:
    limits = np.iinfo(dtype)
    if source.dtype.kind == "O":
        source = np.array([int(item) for item in source.flat], object)  # This refuses NaN and None.
    for value in np.array([source.min(), source.max()], source.dtype).tolist():
        if not ((isinstance(value, int) or math.isfinite(value)) and limits.min <= int(value) <= limits.max):
            raise ValueOverflowError(f"{where}: {value} does not fit {dtype}")


def _check_text(source: Values, dtype: DType, where: str) -> None:
    text = source if source.dtype.kind in "SUT" else source.astype(dtype.kind)
    longest = np.strings.str_len(text).max()
    if longest > dtype.itemsize // (4 if dtype.kind == "U" else 1):
        raise ValueOverflowError(f"{where}: text of length {longest} does not fit {dtype}")


def _check_times(source: Values, dtype: DType, where: str) -> None:
    if dtype.kind != source.dtype.kind:
        raise TypeError(f"{where}: {source.dtype} cannot be stored as {dtype}; convert it to the unit that you mean")
    is_finer = np.can_cast(source.dtype, dtype)
    if is_finer and not np.array_equal(source.astype(dtype).astype(source.dtype), source, equal_nan=True):
        raise ValueOverflowError(f"{where}: a time is beyond the range of {dtype}")


def _check(source: Values, dtype: DType, where: str) -> None:
    kind = source.dtype.kind
    if source.size == 0 or source.dtype == dtype:
        return
    if dtype.names is not None:
        fields = [source[name] for name in source.dtype.names] if source.dtype.names else [source] * len(dtype.names)
        for name, field in zip(dtype.names, fields, strict=False):
            _check(field, dtype[name].base, f"{where}, field {name}")
    elif dtype.type is np.void and kind in "SV" and source.itemsize > dtype.itemsize:
        raise ValueOverflowError(f"{where}: {source.itemsize} bytes do not fit {dtype}")
    elif kind == "V" and source.dtype.type is not np.void and dtype.kind in "iu":  # The types of ml_dtypes.
        _check_integers(source.astype("float64"), dtype, where)
    elif kind == "c" and dtype.kind in "iuf":
        if source.imag.any():
            raise ValueOverflowError(f"{where}: {dtype} cannot hold an imaginary part")
        _check(source.real, dtype, where)
    elif kind in "iufO" and dtype.kind in "iu" and not np.can_cast(source.dtype, dtype):
        _check_integers(source, dtype, where)
    elif dtype.kind in "SU":
        _check_text(source, dtype, where)
    elif kind in "OSUT" and dtype.kind in "Mm" and np.can_cast(seconds := f"{dtype.kind}8[s]", dtype):
        times = [_from_pandas(item) for item in source.flat if not isinstance(item, (int, np.integer))]
        _check_times(np.array(times, seconds), dtype, where)
    elif kind in "Mm" and dtype.kind != "T":
        _check_times(source, dtype, where)
    elif kind == "O" and dtype.kind == "T" and not all(isinstance(item, str) for item in source.flat):
        raise TypeError(f"{where}: every value must be a str")


def _with_any_values(dtype: DType) -> DType:
    """A record type with the same fields, which hold whatever they are given."""
    if dtype.names is None:
        return np.dtype(object)
    return np.dtype([(name, _with_any_values(dtype[name].base), dtype[name].shape) for name in dtype.names])


def cast(value: object, dtype: DType, where: str) -> Values:
    """Copies nothing if the value has that type already. `where` starts a message."""
    refuse_mask(value, where)
    if dtype.kind == "O":
        items = np.asarray(value, dtype)
        if not all(isinstance(item, bytes) for item in items.flat):
            raise TypeError(f"{where}: every value must be bytes")
        return items
    is_list = isinstance(value, (list, tuple))
    # Left to itself, NumPy would take a record for a row, and give every text the size of the longest.
    source = np.asarray(value, _with_any_values(dtype) if is_list and (dtype.names or dtype.kind == "T") else None)
    if is_list and source.dtype.kind == "f" and dtype.kind in "iu":
        source = np.asarray(value, object)  # As floats, large integers would be rounded.
    elif source.dtype.kind == "O" and dtype.kind in "Mm":
        value = source = np.array([_from_pandas(item) for item in source.flat], object).reshape(source.shape)
    _check(source, dtype, where)
    if source.dtype.kind == "c" and dtype.kind in "iuf":
        return source.real.astype(dtype)
    # A list is converted item by item, since their common type may be less exact than ours.
    return np.asarray(value if isinstance(value, (list, tuple, str)) else source, dtype)
