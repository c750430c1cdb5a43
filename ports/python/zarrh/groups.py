"""Groups, and the creation of what is in them."""

from collections.abc import Iterator, Mapping
from typing import Any, Unpack

import numpy as np

from . import _native
from ._casting import cast, refuse_mask
from ._dtypes import Values, to_dtype, to_field
from ._layout import Layout, Shape, describe, to_lengths, writes_empty_chunks
from ._node import Node, Report
from ._place import FAIL_IF_EXISTS, OPEN_EXISTING, OVERWRITE, Place
from .arrays import Array
from .attributes import to_json
from .errors import NodeNotFoundError, NodeTypeError


def format_for(place: Place, zarr_format: int | None) -> int:
    """The one that is asked for, or else that of the nearest group above."""
    if zarr_format not in (None, 2, 3):
        raise ValueError(f"zarr_format must be 2 or 3, not {zarr_format!r}")
    key = place.key
    while zarr_format is None and key:
        key = key.rpartition("/")[0]
        try:
            zarr_format = _native.read_node(place.store._handle, key)[1]
        except NodeNotFoundError:
            continue
    return zarr_format or 3


def _dtype_of(values: Values) -> object:
    if values.dtype.kind == "O" and values.size and isinstance(values.flat[0], (str, bytes)):
        return str if isinstance(values.flat[0], str) else bytes
    return values.dtype


def to_values(data: object, dtype: object, place: Place) -> tuple[object, Values]:
    """The type of an array for the data, and the data as that. Without a type, the data has its own."""
    refuse_mask(data, str(place))
    data = data if dtype is not None else np.asarray(data)
    dtype = dtype if dtype is not None else _dtype_of(np.asarray(data))
    return dtype, cast(data, to_dtype(to_field(dtype)), str(place))


def new_array(
    place: Place,
    shape: Shape | None,
    dtype: object,
    data: object,
    zarr_format: int | None,
    if_exists: int,
    layout: Layout,
) -> Array:
    """Whatever is refused, data included, is refused before anything is replaced."""
    values = None
    if data is not None:
        dtype, values = to_values(data, dtype, place)
        if shape is not None and to_lengths(shape) != values.shape:
            raise ValueError(f"{place}: the data has shape {values.shape}, not {shape}")
        shape = values.shape
    if shape is None:
        raise ValueError("a new array needs a shape or data")
    description = describe(shape, "float64" if dtype is None else dtype, format_for(place, zarr_format), layout)
    stores_fill = writes_empty_chunks(layout)
    array = Array(place, _native.create_array(*place.to_change(), description, if_exists), stores_fill)
    if values is not None:
        array[...] = values
    return array


def filled_with_zero(options: Mapping[str, Any]) -> dict[str, Any]:
    """Every other type has its zero as the default fill value, but a time has NaT."""
    return {"fill_value": 0, **options} if to_field(options.get("dtype")).time_unit else dict(options)


def new_group(place: Place, zarr_format: int | None, if_exists: int, attributes: Mapping[str, Any] | None) -> "Group":
    text = None if attributes is None else to_json(attributes)
    _native.create_group(*place.to_change(), text, if_exists, format_for(place, zarr_format) if zarr_format else 0)
    return Group(place)


def open_node(place: Place, stores_fill: bool = False) -> "Array | Group":
    return Group(place) if place.read_node()[0] else Array(place, None, stores_fill)


class Group(Node):
    """Use open_group or create_group to get one. It always shows the children that are stored now."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Group, (self._place,)

    def __repr__(self) -> str:
        return f"<Group {self._place}>"

    def __getitem__(self, path: str) -> Any:  # noqa: ANN401
        """An Array or a Group."""
        try:
            return open_node(self._place.below(path))
        except NodeNotFoundError as error:
            raise KeyError(path) from error

    def get(self, path: str, default: object = None) -> Any:  # noqa: ANN401
        try:
            return self[path]
        except KeyError:
            return default

    def __contains__(self, path: str) -> bool:
        try:
            self._place.below(path).read_node()
        except NodeNotFoundError:
            return False
        return True

    def __setitem__(self, path: str, data: object) -> None:
        self.create_array(path, data=data, overwrite=True)

    def __delitem__(self, path: str) -> None:
        """Deletes the node and those below it. Files that are not Zarr's stay."""
        try:
            _native.delete_node(*self._child(path).to_change())
        except NodeNotFoundError as error:
            raise KeyError(path) from error

    def _child(self, path: str) -> Place:
        if not path.strip("/"):
            raise ValueError(f"{self._place}: a child needs a name")
        return self._place.below(path)

    def _children(self) -> list[tuple[str, bool]]:
        return _native.list_children(self.store._handle, self._place.key)

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._children())

    def __len__(self) -> int:
        return len(self._children())

    def __bool__(self) -> bool:
        return True

    def keys(self) -> Iterator[str]:
        return iter(self)

    def array_keys(self) -> Iterator[str]:
        return (name for name, is_group in self._children() if not is_group)

    def group_keys(self) -> Iterator[str]:
        return (name for name, is_group in self._children() if is_group)

    def arrays(self) -> Iterator[tuple[str, Array]]:
        return ((name, Array(self._place.below(name))) for name in self.array_keys())

    def groups(self) -> Iterator[tuple[str, "Group"]]:
        return ((name, Group(self._place.below(name))) for name in self.group_keys())

    def array_values(self) -> Iterator[Array]:
        return (array for _, array in self.arrays())

    def group_values(self) -> Iterator["Group"]:
        return (group for _, group in self.groups())

    def members(self, max_depth: int | None = 0) -> tuple[tuple[str, "Array | Group"], ...]:
        """The children and, for so many more levels, theirs. None: all."""
        found: list[tuple[str, Array | Group]] = []
        for name, is_group in self._children():
            child = Group(self._place.below(name)) if is_group else Array(self._place.below(name))
            found.append((name, child))
            if isinstance(child, Group) and max_depth != 0:
                below = child.members(None if max_depth is None else max_depth - 1)
                found += [(f"{name}/{path}", node) for path, node in below]
        return tuple(found)

    def nmembers(self, max_depth: int | None = 0) -> int:
        return len(self.members(max_depth))

    def _branches(self, level: int | None) -> Iterator[str]:
        children = sorted(self.members(), key=lambda member: member[0])
        for number, (name, child) in enumerate(children, 1):
            joint, indent = ("└── ", "    ") if number == len(children) else ("├── ", "│   ")
            yield f"{joint}{name} {child.shape} {child.dtype}" if isinstance(child, Array) else joint + name
            if isinstance(child, Group) and level != 0:
                yield from (indent + line for line in child._branches(None if level is None else level - 1))

    def tree(self, *, level: int | None = None) -> Report:
        """Draws what `members(level)` gives."""
        return Report("\n".join([self.name, *self._branches(level), ""]))

    @property
    def info(self) -> Report:
        return Report.of(
            {
                "Name": self.path,
                "Type": "Group",
                "Zarr format": self.metadata.zarr_format,
                "Read-only": self.read_only,
                "Store type": type(self.store).__name__,
            }
        )

    def create_group(
        self, name: str, *, overwrite: bool = False, attributes: Mapping[str, Any] | None = None
    ) -> "Group":
        return new_group(self._child(name), None, OVERWRITE if overwrite else FAIL_IF_EXISTS, attributes)

    def require_group(self, name: str, *, overwrite: bool = False) -> "Group":
        """Of processes that race, one creates it and all get that one."""
        return new_group(self._child(name), None, OVERWRITE if overwrite else OPEN_EXISTING, None)

    def require_groups(self, *names: str) -> tuple["Group", ...]:
        return tuple(map(self.require_group, names))

    def create_array(
        self,
        name: str,
        *,
        shape: Shape | None = None,
        dtype: object = None,
        data: object = None,
        overwrite: bool = False,
        **layout: Unpack[Layout],
    ) -> Array:
        return new_array(
            self._child(name), shape, dtype, data, None, OVERWRITE if overwrite else FAIL_IF_EXISTS, layout
        )

    def require_array(
        self, name: str, *, shape: Shape, dtype: object = None, exact: bool = False, **layout: Unpack[Layout]
    ) -> Array:
        """Of processes that race, one creates it and all get that one. The first length may differ, since others may
        have appended."""
        place = self._child(name)
        try:
            array = Array(place, None, writes_empty_chunks(layout))
        except NodeNotFoundError:
            return new_array(place, shape, dtype, None, None, OPEN_EXISTING, layout)
        wanted, lengths = array.dtype if dtype is None else to_dtype(to_field(dtype)), to_lengths(shape)
        fits = array.dtype == wanted or (not exact and np.can_cast(array.dtype, wanted))
        if not fits or len(lengths) != array.ndim or lengths[1:] != array.shape[1:]:
            raise NodeTypeError(f"{place}: it has shape {array.shape} and {array.dtype}, not {lengths} and {wanted}")
        return array

    def full(self, *, name: str, fill_value: object, **options: Any) -> Array:  # noqa: ANN401
        """Takes the options of create_array."""
        return self.create_array(name, fill_value=fill_value, **options)

    def ones(self, *, name: str, **options: Any) -> Array:  # noqa: ANN401
        return self.full(name=name, fill_value=1, **options)

    def zeros(self, *, name: str, **options: Any) -> Array:  # noqa: ANN401
        return self.create_array(name, **filled_with_zero(options))

    empty = create = create_array
