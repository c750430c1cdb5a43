"""What arrays, groups and datasets have in common: a place in a store, and attributes."""

import json
from collections.abc import Mapping
from typing import Any, Self

from ._place import Place
from .attributes import Attributes
from .storage import Store


class Metadata(dict[str, Any]):
    """The stored JSON. Its members are attributes too, as in `metadata.zarr_format`."""

    def __getattr__(self, name: str) -> Any:  # noqa: ANN401
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def to_dict(self) -> dict[str, Any]:
        return dict(self)


class Report(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)

    @classmethod
    def of(cls, facts: Mapping[str, object]) -> Self:
        width = max(map(len, facts))
        return cls("\n".join(f"{name:{width}} : {fact}" for name, fact in facts.items()))


class Node:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._attrs = Attributes(place)

    @property
    def store(self) -> Store:
        return self._place.store

    @property
    def path(self) -> str:
        return self._place.path

    @property
    def name(self) -> str:
        return f"/{self.path}"

    @property
    def basename(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def read_only(self) -> bool:
        return self._place.read_only

    @property
    def attrs(self) -> Attributes:
        return self._attrs

    @property
    def metadata(self) -> Metadata:
        """As it is stored now."""
        return Metadata(json.loads(self._place.read_node()[2]))

    def update_attributes(self, attributes: Mapping[str, Any]) -> Self:
        self.attrs.update(attributes)
        return self

    def refresh(self) -> Self:
        """Takes up what other handles have changed."""
        self.attrs.refresh()
        return self
