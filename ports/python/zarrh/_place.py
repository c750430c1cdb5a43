"""Where a node is, and whether its handle may change it."""

from typing import NamedTuple

from . import _native
from .errors import AccessError
from .storage import Store

FAIL_IF_EXISTS, OPEN_EXISTING, OVERWRITE, OPEN_ANY_SHAPE, ADD_VARIABLES = range(5)
"""The library's values of if_exists."""


class Place(NamedTuple):
    store: Store
    path: str
    read_only: bool

    @property
    def key(self) -> str:
        """The path as the library takes it."""
        return f"{self.store._prefix}/{self.path}".strip("/")

    def below(self, path: str | None) -> "Place":
        """As in zarr-python, even a path that starts with "/" is taken from here."""
        names = f"{self.path}/{path or ''}".split("/")
        if ".." in names or "." in names:
            raise ValueError(f"the path {path!r} has a '.' or '..'")
        return self._replace(path="/".join(filter(None, names)))

    def to_change(self) -> tuple[_native.Handle, str]:
        if self.read_only:
            raise AccessError(f"{self}: it was opened read-only")
        return self.store._handle, self.key

    def read_node(self) -> tuple[bool, int, bytes, bytes]:
        """Whether it is a group, its format, its metadata and its attributes."""
        return _native.read_node(self.store._handle, self.key)

    def __str__(self) -> str:
        return f"{self.store}/{self.path}".rstrip("/")
