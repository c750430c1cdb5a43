"""Datasets: groups whose arrays share one growing dimension, and gain their rows all at once."""

import dataclasses
import datetime
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from . import _native
from ._casting import cast, refuse_mask
from ._dtypes import DType, Values, is_variable, to_field
from ._layout import Description, Layout, describe
from ._node import Node
from ._place import Place
from .arrays import Array
from .attributes import to_json
from .errors import NodeTypeError, ValueOverflowError


@dataclasses.dataclass(frozen=True)
class Variable:
    """One array of a new dataset. Where this would only give the type, the type itself will do."""

    dtype: object
    _: dataclasses.KW_ONLY
    units: str | None = None
    missing: float | str | None = None
    """The value that xarray masks. None: NaN for a float and NaT for a time. Other types then have none."""
    shape: Sequence[int] = ()
    """Of one row."""
    dims: Sequence[str] = ()
    """The names of those axes."""
    attributes: Mapping[str, Any] | None = None
    layout: Layout | None = None
    """Such as {"chunks": (24, 100), "compressors": ZstdCodec()}. Chunks and shards include the growing axis."""


def declare(name: str, given: object, zarr_format: int) -> tuple[str, str | None, str | None, str | None, Description]:
    variable = given if isinstance(given, Variable) else Variable(given)
    layout = variable.layout or Layout()
    if taken := layout.keys() & {"fill_value", "attributes", "dimension_names"}:
        raise TypeError(f"{name}: give {min(taken)} through the Variable's missing, attributes or dims")
    if len(variable.dims) != len(variable.shape):
        raise ValueError(f"{name}: each axis of a row needs a length in shape and a name in dims")
    description = describe((0, *variable.shape), variable.dtype, zarr_format, layout)
    is_nan = isinstance(variable.missing, (float, np.floating)) and np.isnan(variable.missing)
    return (
        name,
        variable.units,
        None if variable.missing is None else to_json("NaN" if is_nan else variable.missing),
        None if variable.attributes is None else to_json(variable.attributes),
        description._replace(dims=(None, *variable.dims), fill=None),
    )


class VariableArray(Array):
    """A dataset's array. Its values are as stored, and its length is the dataset's."""

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError(f"{self._place}: a variable's length is its dataset's; use the dataset's append or refresh")

    append = resize = refresh = _refuse

    def _decoded_type(self, given: Values) -> DType | None:
        """The type in which CF's encoding takes these values, if they need it."""
        if given.dtype.kind in "Mm":
            return np.dtype(f"{given.dtype.kind}8[ns]")
        if not self.attrs.keys().isdisjoint(("scale_factor", "add_offset", "_Unsigned")):
            return np.dtype("float64")
        if self.dtype.kind == "f" or given.dtype.kind != "f":
            return None
        # One NaN or float among integers has turned them all into floats.
        if self.dtype.itemsize == 8 and (np.abs(given, dtype="float64") >= 2**53).any():
            raise ValueOverflowError(f"{self._place}: a float of 2**53 or more may have been rounded; give integers")
        return np.dtype("float64")

    def _encode(self, value: object) -> Values:
        """Takes values as xarray shows them: times, unpacked numbers, and NaN where one is missing."""
        if self.dtype.kind not in "iuf":
            return cast(value, self.dtype, str(self._place))
        refuse_mask(value, str(self._place))
        given = np.asarray(value)
        first = next((item for item in given.flat if item is not None), None) if given.dtype.kind == "O" else None
        if isinstance(first, (datetime.date, datetime.timedelta)):
            given = cast(given, np.dtype("M8[ns]" if isinstance(first, datetime.date) else "m8[ns]"), str(self._place))
        decoded_type = self._decoded_type(given)
        if decoded_type is None:
            return cast(value, self.dtype, str(self._place))
        decoded = np.asarray(cast(given, decoded_type, str(self._place)), order="C")
        stored = np.empty(decoded.shape, self.dtype)
        try:
            _native.encode(self._handle, to_field(decoded_type).type, decoded, stored)
        except NodeTypeError:
            raise NodeTypeError(f"{self._place}: its attributes do not say how to encode {given.dtype}") from None
        return stored


class Dataset(Node):
    """Use create_dataset or open_dataset to get one. xarray opens it at any moment, and sees whole appends."""

    def __init__(self, place: Place, dim: str | None, handle: _native.Handle | None = None) -> None:
        super().__init__(place)
        self._handle = handle or _native.open_dataset(place.store._handle, place.key, dim)
        self._dim, variables = _native.dataset_info(self._handle)
        self._axes = {name: axis for name, axis, _ in variables}
        self._arrays = {name: VariableArray(place.below(name), array) for name, _, array in variables}

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._place, self.dim)

    def __repr__(self) -> str:
        return f"<Dataset {self._place} {self.dim}={self.length} variables={list(self)}>"

    @property
    def dim(self) -> str:
        """The growing dimension."""
        return self._dim

    @property
    def length(self) -> int:
        """The number of rows. It moves with this handle's appends, and with `refresh`."""
        return _native.dataset_length(self._handle)

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def keys(self) -> Iterator[str]:
        return iter(self)

    def _by_name(self, columns: Any) -> dict[str, Any]:  # noqa: ANN401
        """pandas keeps the coordinate apart from the other columns, and so does xarray."""
        if isinstance(columns, (np.ndarray, np.void)):
            return {name: columns[name] for name in columns.dtype.names or ()}
        if not hasattr(columns, "keys"):
            raise TypeError(f"{self._place}: give the columns by name, as in a dict, not as a {type(columns).__name__}")
        apart = dict(columns.coords) if hasattr(columns, "data_vars") else {}
        if hasattr(columns, "iterrows"):
            apart[columns.index.name] = columns.index
        found = {name: columns[name] for name in columns.keys()}
        return {name: column for name, column in apart.items() if name in self._arrays} | found

    def _column(self, name: str, value: Any) -> Values:  # noqa: ANN401
        array, axis = self._arrays[name], self._axes[name]
        if hasattr(value, "dims") and set(value.dims) <= set(array._dims):  # One of xarray's knows its axes by name.
            value = value.transpose(*[dim for dim in array._dims if dim in value.dims])
        values, row = array._encode(value), (*array.shape[:axis], *array.shape[axis + 1 :])
        if values.shape == row:
            return np.expand_dims(values, axis)
        if values.ndim != array.ndim or (*values.shape[:axis], *values.shape[axis + 1 :]) != row:
            raise ValueError(f"{array._place}: shape {values.shape} is no rows of {row} along axis {axis}")
        return values

    def append(
        self,
        columns: Mapping[str, Any] | Values,
        *,
        attributes: Mapping[str, Any] | None = None,
        if_length: int | None = None,
    ) -> int:
        """Adds rows to every variable or to none, and sets the group's `attributes` with them. `columns` has an array
        of rows for each variable, or one row; a DataFrame, an xarray Dataset or an array of records will do. Returns
        the length that ends with those rows. With `if_length`, any other stored length is a LengthConditionError."""
        self._place.to_change()
        columns = self._by_name(columns)
        names = list(columns)
        for faulty, fault in (
            ([n for n in names if n not in self._arrays], "unknown"),
            (self._arrays.keys() - names, "missing"),
        ):
            if faulty:
                raise ValueError(f"{self._place}: {fault} columns: {', '.join(sorted(map(str, faulty)))}")
        values = {name: self._column(name, columns[name]) for name in names}
        given = tuple(
            (
                name,
                self[name]._handle,
                column.ravel().tolist() if is_variable(column.dtype) else np.ascontiguousarray(column),
            )
            for name, column in values.items()
        )
        text = None if attributes is None else to_json(attributes)
        position = _native.commit(self._handle, given, text, None if if_length is None else operator.index(if_length))
        self.attrs.refresh()
        return position + int(values[names[0]].shape[self._axes[names[0]]])

    def trim(self, keep_rows: int) -> None:
        """Frees the variables' chunks before the last `keep_rows` rows. Their values then read as missing."""
        self._place.to_change()
        _native.trim(self._handle, operator.index(keep_rows))
        self.attrs.refresh()

    def refresh(self) -> Self:
        _native.refresh_dataset(self._handle)
        return super().refresh()
