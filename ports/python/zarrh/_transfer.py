"""Moves a selection's values between NumPy and the library."""

import numpy as np

from . import _native
from ._dtypes import DType, Values, is_variable
from ._indexing import Points, Positions, Product, Region, as_list


def for_library(values: Values) -> Values | list[str] | list[bytes]:
    """The library follows strides, unless they go backwards or make values overlap."""
    if is_variable(values.dtype):
        return values.ravel().tolist()
    if values.flags.aligned and all(stride == 0 or stride >= values.itemsize for stride in values.strides):
        return values
    return values.copy()


def _ascending(axes: tuple[Positions, ...]) -> tuple[list[tuple[int, int, int] | Values], tuple[int, ...]]:
    """Gives each range as a start, a count and a step, and the axes that had to be reversed for that."""
    reversed_axes = tuple([i for i, axis in enumerate(axes) if isinstance(axis, range) and axis.step < 0])
    spans: list[tuple[int, int, int] | Values] = []
    for axis in axes:
        if not isinstance(axis, range):
            spans.append(np.ascontiguousarray(axis))
        elif len(axis) <= 1:
            spans.append((axis.start if axis else 0, len(axis), 1))
        else:
            spans.append((min(axis.start, axis[-1]), len(axis), abs(axis.step)))
    return spans, reversed_axes


def _region(spans: list[tuple[int, int, int] | Values]) -> Region | None:
    """None if an axis has a list."""
    if any(type(span) is not tuple for span in spans):
        return None
    start, count, step = zip(*spans, strict=True) if spans else ((), (), ())
    return start, count, step


def _coordinates(selection: Product | Points) -> Values:
    if isinstance(selection, Points):
        return selection.coordinates.reshape(-1, selection.coordinates.shape[-1])
    grids = np.meshgrid(*map(as_list, selection.axes), indexing="ij", copy=False)
    return np.stack(grids, axis=-1).reshape(-1, len(grids))


def shape_of(selection: Product | Points) -> tuple[int, ...]:
    return selection.shape if isinstance(selection, Product) else selection.coordinates.shape[:-1]


def _read_items(array: _native.Handle, region: Region, dtype: DType) -> Values:
    return np.array(_native.read_items(array, region), dtype).reshape(region[1])


def _read_scattered_items(array: _native.Handle, points: Values, dtype: DType, chunks: tuple[int, ...]) -> Values:
    """The library reads strings only by boxes, so this takes one around the points in each chunk."""
    out = np.empty(len(points), dtype)
    _, chunk_numbers = np.unique(points // np.array(chunks, np.uint64), axis=0, return_inverse=True)
    order = np.argsort(chunk_numbers.ravel())
    for members in np.split(order, np.flatnonzero(np.diff(chunk_numbers.ravel()[order])) + 1) if len(points) else ():
        start = points[members].min(axis=0)
        inner = (points[members] - start).astype(np.intp)
        region = tuple(start.tolist()), tuple((inner.max(axis=0) + 1).tolist()), (1,) * len(chunks)
        out[members] = _read_items(array, region, dtype)[tuple(inner.T)]
    return out


def _write_scattered_items(array: _native.Handle, points: Values, values: Values) -> None:
    """Likewise, this writes each run of neighbours along the last axis as a box."""
    ones = (1,) * points.shape[1]
    steps = np.diff(points.astype(np.int64), axis=0)
    breaks = np.flatnonzero(steps[:, :-1].any(axis=1) | (steps[:, -1] != 1)) + 1
    for run, items in zip(np.split(points, breaks), np.split(values, breaks), strict=True) if len(points) else ():
        _native.write_box(array, (tuple(run[0].tolist()), (*ones[1:], len(run)), ones), items.tolist())


def _read_points(array: _native.Handle, selection: Product | Points, dtype: DType, chunks: tuple[int, ...]) -> Values:
    points = _coordinates(selection)
    if is_variable(dtype):
        return _read_scattered_items(array, points, dtype, chunks).reshape(shape_of(selection))
    out = np.empty(shape_of(selection), dtype)
    _native.move_points(array, points.shape[1], points, out, False)
    return out


def read(array: _native.Handle, selection: Product | Points, dtype: DType, chunks: tuple[int, ...]) -> Values:
    if isinstance(selection, Points):
        return _read_points(array, selection, dtype, chunks)
    spans, reversed_axes = _ascending(selection.axes)
    region = _region(spans)
    if is_variable(dtype):
        if region is None:
            return _read_points(array, selection, dtype, chunks)
        out = _read_items(array, region, dtype)
    else:
        out = np.empty([len(axis) for axis in selection.axes], dtype)
        if region is None:
            _native.move_indexed(array, tuple(spans), out, False)
        else:
            _native.read_box(array, region, out)
    return (np.flip(out, reversed_axes) if reversed_axes else out).reshape(selection.shape)


def write(array: _native.Handle, selection: Product | Points, values: Values) -> None:
    """The values have the array's type and the selection's shape."""
    if isinstance(selection, Product):
        spans, reversed_axes = _ascending(selection.axes)
        region = _region(spans)
        if region is not None or not is_variable(values.dtype):
            values = values.reshape([len(axis) for axis in selection.axes])
            values = np.flip(values, reversed_axes) if reversed_axes else values
            if region is not None:
                _native.write_box(array, region, for_library(values))
            else:
                _native.move_indexed(array, tuple(spans), np.ascontiguousarray(values), True)
            return
    points = _coordinates(selection)
    if is_variable(values.dtype):
        _write_scattered_items(array, points, values.ravel())
    else:
        _native.move_points(array, points.shape[1], points, np.ascontiguousarray(values), True)
