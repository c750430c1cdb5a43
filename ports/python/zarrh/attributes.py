"""The attributes of an array or a group."""

import json
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from . import _native
from ._place import Place
from .errors import NodeNotFoundError


def _plain(value: object) -> object:
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufUT":
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")


def to_json(value: object) -> str:
    try:
        return json.dumps(value, default=_plain, allow_nan=False, ensure_ascii=False)
    except ValueError as error:
        raise ValueError(f'{error}; for NaN and the infinities, store "NaN", "Infinity" or "-Infinity"') from None


class Attributes(MutableMapping[str, Any]):
    """Each change is atomic, and keeps what other processes have set. Reads come from a copy, which is loaded at first
    use and after each change or `refresh`."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._loaded: dict[str, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Attributes, (self._place,)

    def _copy(self) -> dict[str, Any]:
        loaded = self._loaded
        if loaded is None:
            loaded = self._loaded = json.loads(self._place.read_node()[3])
        return loaded

    def refresh(self) -> None:
        self._loaded = None

    def asdict(self) -> dict[str, Any]:
        return dict(self._copy())

    def __getitem__(self, name: str) -> Any:  # noqa: ANN401
        return self._copy()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._copy())

    def __len__(self) -> int:
        return len(self._copy())

    def __repr__(self) -> str:
        return repr(self._copy())

    def __setitem__(self, name: str, value: object) -> None:
        self.update({name: value})

    def __delitem__(self, name: str) -> None:
        try:
            _native.delete_attribute(*self._place.to_change(), name)
        except NodeNotFoundError as error:
            raise KeyError(name) from error
        finally:
            self.refresh()

    def update(self, other: Any = (), /, **more: object) -> None:  # noqa: ANN401
        """Sets all of them in one change."""
        _native.set_attributes(*self._place.to_change(), to_json(dict(other, **more)))
        self.refresh()

    def put(self, attributes: Mapping[str, Any]) -> None:
        """Replaces all of them in one change."""
        _native.replace_attributes(*self._place.to_change(), to_json(attributes))
        self.refresh()

    def clear(self) -> None:
        self.put({})
