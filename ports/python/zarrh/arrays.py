"""Arrays."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from . import _native, _transfer
from ._casting import cast
from ._dtypes import DType, Field, Values, is_variable, to_dtype
from ._indexing import Points, Product, plain_box, select, select_orthogonal
from ._layout import Shape, split_codecs, to_lengths
from ._node import Metadata, Node, Report
from ._place import Place

Select = Callable[[object, tuple[int, ...]], Product | Points]


class Indexer:
    """An array under another rule of indexing."""

    def __init__(self, array: "Array", rule: Select) -> None:
        self._array, self._select = array, rule

    def __getitem__(self, key: object) -> Any:  # noqa: ANN401
        return self._array._read(self._select(key, self._array.shape))

    def __setitem__(self, key: object, value: object) -> None:
        self._array._write(self._select(key, self._array.shape), value)


class Array(Node):
    """Use create_array or open_array to get one. Its shape moves with its own appends and resizes, and with `refresh`.
    Threads and processes may write and append at once, in the same chunk too, and need no lock."""

    def __init__(self, place: Place, handle: _native.Handle | None = None, stores_fill: bool = False) -> None:
        super().__init__(place)
        self._handle = handle or _native.open_array(place.store._handle, place.key)
        field, self._format, self._chunks, shards, self._dims, self._fill, self._rectilinear = _native.array_info(
            self._handle
        )
        self._dtype = to_dtype(Field(*field))
        self._shards, self._stores_fill = shards or None, stores_fill
        if stores_fill:
            _native.store_fill(self._handle)

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (self._place, None, self._stores_fill)

    def __dask_tokenize__(self) -> tuple[object, ...]:
        return self.store._identity, self.path, self.shape

    def __repr__(self) -> str:
        return f"<Array {self._place} shape={self.shape} dtype={self.dtype}>"

    @property
    def shape(self) -> tuple[int, ...]:
        return _native.array_shape(self._handle)

    @property
    def dtype(self) -> DType:
        """In the CPU's byte order, whichever is stored."""
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._chunks)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def chunks(self) -> tuple[int, ...]:
        """With shards, the shape of the chunks inside them. On a rectilinear grid, the first chunk's."""
        return self._chunks

    @property
    def shards(self) -> tuple[int, ...] | None:
        return self._shards

    @property
    def cdata_shape(self) -> tuple[int, ...]:
        """The number of chunks along each axis."""
        if self._rectilinear and self.shards is None:
            raise NotImplementedError(f"{self._place}: the chunks of a rectilinear grid differ in shape")
        return tuple(-(-length // side) for length, side in zip(self.shape, self.chunks, strict=True))

    @property
    def nchunks(self) -> int:
        return math.prod(self.cdata_shape)

    @property
    def nchunks_initialized(self) -> int:
        return _native.count_chunks(self._handle)

    @property
    def fill_value(self) -> Any:  # noqa: ANN401
        if self._fill is None or self.dtype.kind == "O":
            return self._fill
        return self._fill.decode() if is_variable(self.dtype) else np.frombuffer(self._fill, self.dtype)[0]

    @property
    def dimension_names(self) -> tuple[str | None, ...] | None:
        return self._dims if any(name is not None for name in self._dims) else None

    @property
    def metadata(self) -> Metadata:
        metadata = super().metadata
        metadata["dimension_names"] = self.dimension_names
        return metadata

    @property
    def order(self) -> str:
        """Of the stored values in format 2. What is read is always in C order."""
        return str(self.metadata.get("order", "C"))

    @property
    def filters(self) -> tuple[Any, ...]:
        """Each codec is its stored JSON, which create_array takes."""
        return split_codecs(self.metadata)[0]

    @property
    def serializer(self) -> Any:  # noqa: ANN401
        return split_codecs(self.metadata)[1]

    @property
    def compressors(self) -> tuple[Any, ...]:
        return split_codecs(self.metadata)[2]

    def _facts(self) -> dict[str, object]:
        filters, serializer, compressors = split_codecs(self.metadata)
        return {
            "Type": "Array",
            "Zarr format": self._format,
            "Data type": self.dtype,
            "Fill value": self.fill_value,
            "Shape": self.shape,
            "Shard shape": self.shards,
            "Chunk shape": self.chunks,
            "Read-only": self.read_only,
            "Store type": type(self.store).__name__,
            "Filters": filters,
            "Serializer": serializer,
            "Compressors": compressors,
            "No. bytes": self.nbytes,
        }

    @property
    def info(self) -> Report:
        return Report.of(self._facts())

    def info_complete(self) -> Report:
        """Also counts the stored chunks, which takes a listing."""
        return Report.of(self._facts() | {"Chunks initialized": self.nchunks_initialized})

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("len() of an array without axes")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        """Reads each chunk once."""
        length, rows = len(self), self.chunks[0]
        return (row for first in range(0, length, rows) for row in self[first : first + rows])

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Values:
        if copy is False:
            raise ValueError("reading an array makes a copy")
        return np.asarray(_transfer.read(self._handle, select((), self.shape), self.dtype, self.chunks), dtype)

    def _read(self, selection: Product | Points) -> Any:  # noqa: ANN401
        values = _transfer.read(self._handle, selection, self._dtype, self._chunks)
        return values if values.ndim else values[()]

    def _write(self, selection: Product | Points, value: object) -> None:
        self._place.to_change()
        values, shape = cast(value, self.dtype, str(self._place)), _transfer.shape_of(selection)
        spare = max(values.ndim - len(shape), 0)
        try:
            values = values if values.shape == shape else np.broadcast_to(values.reshape(values.shape[spare:]), shape)
        except ValueError:
            raise ValueError(f"{self._place}: cannot broadcast values of shape {values.shape} to {shape}") from None
        _transfer.write(self._handle, selection, values)

    def __getitem__(self, key: object) -> Any:  # noqa: ANN401
        """Indexes as NumPy does."""
        if isinstance(key, str) and self.dtype.names:
            return np.asarray(self)[key]
        box = None if is_variable(self._dtype) else plain_box(key, self.shape)
        if box is None:
            return self._read(select(key, self.shape))
        out = np.empty(box[1], self._dtype)
        _native.read_box(self._handle, box[0], out)
        return out if box[1] else out[()]

    def __setitem__(self, key: object, value: object) -> None:
        self._write(select(key, self.shape), value)

    @property
    def oindex(self) -> Indexer:
        """Takes a list or a mask for each axis, and selects every combination."""
        return Indexer(self, select_orthogonal)

    @property
    def vindex(self) -> Indexer:
        """Takes the coordinates of points, or a mask."""
        return Indexer(self, select)

    @property
    def blocks(self) -> Indexer:
        """Counts in chunks, or in shards if there are any."""
        return Indexer(self, self._select_blocks)

    def _select_blocks(self, key: object, shape: tuple[int, ...]) -> Product:
        sides = self.shards or self.chunks
        if self._rectilinear:
            raise NotImplementedError(f"{self._place}: the blocks of a rectilinear grid differ in shape")
        axes = []
        blocks = select_orthogonal(key, tuple(-(-length // side) for length, side in zip(shape, sides, strict=True)))
        for chosen, length, side in zip(blocks.axes, shape, sides, strict=True):
            if not isinstance(chosen, range) or chosen.step != 1:
                raise IndexError("blocks takes integers, and slices with a step of 1")
            axes.append(range(chosen.start * side, min(chosen.stop * side, length)))
        return Product(tuple(axes), tuple(map(len, axes)))

    def get_basic_selection(self, selection: object = ...) -> Any:  # noqa: ANN401
        return self[selection]

    def get_orthogonal_selection(self, selection: object) -> Any:  # noqa: ANN401
        return self.oindex[selection]

    def get_block_selection(self, selection: object) -> Any:  # noqa: ANN401
        return self.blocks[selection]

    def set_block_selection(self, selection: object, value: object) -> None:
        self.blocks[selection] = value

    def set_basic_selection(self, selection: object, value: object) -> None:
        self[selection] = value

    def set_orthogonal_selection(self, selection: object, value: object) -> None:
        self.oindex[selection] = value

    get_coordinate_selection = get_mask_selection = get_basic_selection
    set_coordinate_selection = set_mask_selection = set_basic_selection

    def append(self, data: object, axis: int = 0, *, if_length: int | None = None) -> tuple[int, ...]:
        """Adds rows at the stored end. They land once, whole and contiguous, whoever else appends. Returns the shape
        that ends with them. With `if_length`, any other stored length is a LengthConditionError."""
        self._place.to_change()
        values, shape = cast(data, self.dtype, str(self._place)), self.shape
        if not -self.ndim <= axis < self.ndim:
            raise np.exceptions.AxisError(axis, self.ndim)
        axis %= self.ndim
        if values.ndim != self.ndim or values.shape != (*shape[:axis], values.shape[axis], *shape[axis + 1 :]):
            raise ValueError(f"{self._place}: cannot append shape {values.shape} to {shape} along axis {axis}")
        condition = None if if_length is None else operator.index(if_length)
        position = _native.append(self._handle, _transfer.for_library(values), axis, values.shape[axis], condition)
        return (*shape[:axis], position + values.shape[axis], *shape[axis + 1 :])

    def resize(self, new_shape: Shape) -> None:
        """What is gained reads as the fill value, and what is cut off is deleted."""
        self._place.to_change()
        _native.resize(self._handle, to_lengths(new_shape))

    def refresh(self) -> Self:
        _native.refresh_array(self._handle)
        return super().refresh()
