"""Turns an index into what the library selects by: a box, a list for each axis, or points."""

import operator
from typing import Any, NamedTuple

import numpy as np

from ._dtypes import Values
from .errors import BoundsCheckError

Positions = range | Values
"""Along one axis. None is negative."""
Region = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]
"""The start, the count and the step on each axis."""
Term = int | range | Values | None
"""One part of an index. None is a new axis."""


class Product(NamedTuple):
    """Every combination of the axes' positions."""

    axes: tuple[Positions, ...]
    shape: tuple[int, ...]
    """As the user sees the result."""


class Points(NamedTuple):
    coordinates: Values
    """Of uint64. The last axis has one number for each of the array's axes, and the others are the result's."""


def _out_of_bounds(index: int, axis: int, length: int) -> IndexError:
    return BoundsCheckError(f"index {index} is out of bounds for axis {axis} with size {length}")


def _as_array(term: object) -> Values:
    array = np.asarray(term)
    if array.size == 0 and not isinstance(term, np.ndarray):
        return array.astype(np.int64)
    if array.dtype.kind not in "iub" or (array.dtype.kind == "b" and array.ndim == 0):
        raise IndexError("only integers, slices, ..., None, and arrays of integers or booleans are valid indices")
    return array


def _wrap(positions: Values, axis: int, length: int) -> Values:
    for extreme in (int(positions.min()), int(positions.max())) if positions.size else ():
        if not -length <= extreme < length:
            raise _out_of_bounds(extreme, axis, length)
    positions = positions.astype(np.int64)
    return np.where(positions < 0, positions + length, positions).view(np.uint64)


def _is_plain(term: object) -> bool:
    return type(term) in (slice, int) or term is None or term is Ellipsis or isinstance(term, np.integer)


def _parse(key: object, shape: tuple[int, ...]) -> tuple[list[Term], list[int]]:
    """Gives a term for each axis and each None, and the place in the key that each comes from."""
    given: list[Any] = [t if _is_plain(t) else _as_array(t) for t in (key if isinstance(key, tuple) else (key,))]
    used = ellipses = 0
    for term in given:
        if term is Ellipsis:
            ellipses += 1
        elif term is not None:
            used += term.ndim if isinstance(term, np.ndarray) and term.dtype.kind == "b" else 1
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if used > len(shape):
        raise IndexError(f"too many indices: the array has {len(shape)} axes, but {used} were indexed")
    terms: list[Term] = []
    places: list[int] = []
    axis = 0
    for place, term in enumerate(given if ellipses else [*given, Ellipsis]):
        new: list[Term]
        if type(term) is slice:
            new = [range(*term.indices(shape[axis]))]
        elif term is None:
            new = [None]
            axis -= 1
        elif term is Ellipsis:
            new = [range(length) for length in shape[axis : axis + len(shape) - used]]
        elif not isinstance(term, np.ndarray) or term.ndim == 0:
            if not -shape[axis] <= (index := operator.index(term)) < shape[axis]:
                raise _out_of_bounds(index, axis, shape[axis])
            new = [index % shape[axis]]
        elif term.dtype.kind != "b":
            new = [_wrap(term, axis, shape[axis])]
        elif term.shape == shape[axis : axis + term.ndim]:
            new = [positions.astype(np.uint64) for positions in term.nonzero()]
        else:
            raise IndexError(f"a mask of shape {term.shape} does not match {shape[axis : axis + term.ndim]}")
        terms += new
        places += [place] * len(new)
        axis += len(new)
    return terms, places


def _product(terms: list[Term]) -> Product:
    axes: list[Positions] = []
    shape: list[int] = []
    for term in terms:
        if isinstance(term, range):
            axes.append(term)
            shape.append(len(term))
        elif isinstance(term, int):
            axes.append(range(term, term + 1))
        elif term is None:
            shape.append(1)
        else:
            axes.append(term.ravel())
            shape += term.shape
    return Product(tuple(axes), tuple(shape))


def _points(terms: list[Term], arrays_at: int) -> Points:
    """The arrays are broadcast together, and their axes come after `arrays_at` of the result's others."""
    try:
        common = np.broadcast_shapes(*(term.shape for term in terms if isinstance(term, np.ndarray)))
    except ValueError as error:
        raise IndexError(f"the index arrays cannot be broadcast together: {error}") from None
    others = [1 if term is None else len(term) for term in terms if term is None or isinstance(term, range)]
    shape = (*others[:arrays_at], *common, *others[arrays_at:])
    coordinates = np.empty((*shape, sum(term is not None for term in terms)), np.uint64)
    axis = other = 0
    for term in terms:
        if isinstance(term, range):
            after = len(others) - other - 1 + (len(common) if other < arrays_at else 0)
            coordinates[..., axis] = as_list(term).reshape(len(term), *[1] * after)
        elif term is not None:
            coordinates[..., axis] = np.reshape(term, (*np.shape(term), *[1] * (len(others) - arrays_at)))
        axis += term is not None
        other += term is None or isinstance(term, range)
    return Points(coordinates)


def as_list(positions: Positions) -> Values:
    if isinstance(positions, range):
        return np.arange(positions.start, positions.stop, positions.step).astype(np.uint64)
    return positions


def select_orthogonal(key: object, shape: tuple[int, ...]) -> Product:
    """Each array applies to its own axis."""
    terms, places = _parse(key, shape)
    arrays = [(term.ndim, place) for term, place in zip(terms, places, strict=True) if isinstance(term, np.ndarray)]
    if any(rank != 1 for rank, _ in arrays) or len(set(arrays)) < len(arrays):
        raise IndexError("each array in an orthogonal index must have one axis")
    return _product(terms)


def plain_box(key: object, shape: tuple[int, ...]) -> tuple[Region, tuple[int, ...]] | None:
    """A short cut for the commonest index, of integers in bounds and slices without a step. Gives the region and the
    result's shape, or None for any other index."""
    terms = key if type(key) is tuple else (key,)
    if len(terms) > len(shape):
        return None
    starts, counts, result = [0] * len(shape), list(shape), []
    for axis, term in enumerate(terms):
        if type(term) is int and -shape[axis] <= term < shape[axis]:
            starts[axis], counts[axis] = term % shape[axis], 1
        elif type(term) is slice and term.step is None:
            starts[axis], stop, _ = term.indices(shape[axis])
            counts[axis] = max(stop - starts[axis], 0)
            result.append(counts[axis])
        else:
            return None
    return (tuple(starts), tuple(counts), (1,) * len(shape)), (*result, *shape[len(terms) :])


def select(key: object, shape: tuple[int, ...]) -> Product | Points:
    """As NumPy does."""
    terms, places = _parse(key, shape)
    arrays = [i for i, term in enumerate(terms) if isinstance(term, np.ndarray)]
    if not arrays:
        return _product(terms)
    # Beside an array, NumPy counts an integer as one too. Unless all those are neighbours, their axes go first.
    advanced = [i for i, term in enumerate(terms) if isinstance(term, (int, np.ndarray))]
    are_neighbours = places[advanced[-1]] - places[advanced[0]] < len({places[i] for i in advanced})
    if len(arrays) > 1:
        return _points(terms, advanced[0] if are_neighbours else 0)
    if not are_neighbours and not all(isinstance(term, int) for term in terms[: arrays[0]]):
        raise IndexError("NumPy and zarr-python order the axes of this selection differently; use oindex")
    return _product(terms)
