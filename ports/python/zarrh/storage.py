"""Stores. Wherever one is wanted, a path or a URL will do; make one yourself for its settings."""

import functools
import os
import re
import urllib.parse
import uuid
import weakref
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, Self, TypedDict, Unpack

from . import _native, _remote
from .errors import AccessError, UnsupportedError, ZarrError

_ALL_CORES = 2**32 - 1
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.:-]+://")
_ZIP_MODES = {"r": 0, "a": 1, "w": 2}


class Settings(TypedDict, total=False):
    read_only: bool
    threads: int | None
    """For each call. None: one for each core, or 64 for a server."""
    sync: bool
    """False: changes survive a killed process, but a power cut can damage older data too."""
    lock_timeout: float | None
    """In seconds. None: no limit."""
    cache_bytes: int
    """Keeps so much of shard indexes, and of chunks that were read in part. Reads stay as fresh as without."""
    single_writer: bool
    """Takes no locks: you promise that only one thread anywhere changes the store."""
    unchanging: bool
    """Skips the check that an array is still the one that was opened."""


class _Options(NamedTuple):
    """The fields of a zarr_store_options, after the text that starts each message."""

    label: str
    read_only: bool
    threads: int
    sync: bool
    lock_timeout_ms: int
    cache_bytes: int
    single_writer: bool
    unchanging: bool


def _options(label: str, settings: Settings, usual_threads: int) -> _Options:
    if unknown := settings.keys() - Settings.__optional_keys__:
        raise TypeError(f"unexpected keyword arguments: {', '.join(sorted(unknown))}")
    threads = settings.get("threads")
    if threads is not None and not 1 <= threads < _ALL_CORES:
        raise ValueError(f"threads must be None or at least 1, not {threads}")
    return _Options(
        label.encode(errors="replace").decode(),
        settings.get("read_only", False),
        threads or usual_threads,
        settings.get("sync", True),
        _remote.to_milliseconds(settings.get("lock_timeout"), "lock_timeout"),
        settings.get("cache_bytes", 0),
        settings.get("single_writer", False),
        settings.get("unchanging", False),
    )


def _need(library: str, purpose: str) -> None:
    if library not in _native.LIBRARIES.split():
        raise UnsupportedError(f"for {purpose}, install {library} with its headers, then install zarrh again")


class Store:
    """Any number of threads may use a store and its arrays, and so may both sides of a fork. On macOS, a forked child
    must not use a RemoteStore."""

    _handle: _native.Handle
    _prefix = ""
    """The way from the outermost group that encloses the store. The library works from there, so that it keeps that
    group's consolidated metadata current."""

    def __init__(self, label: str, settings: Settings) -> None:
        self._label, self._settings = label, settings
        self._identity = uuid.uuid4().hex

    @property
    def read_only(self) -> bool:
        return self._settings.get("read_only", False)

    def close(self) -> None:
        """Closes its arrays too. Only a ZipStore that is being written needs this."""
        _native.close_store(self._handle, False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        _native.close_store(self._handle, failure is not None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._label!r})"

    def __str__(self) -> str:
        return self._label


def _is_group(store: _native.Handle) -> bool:
    try:
        return _native.read_node(store, "")[0]
    except ZarrError as error:
        if error.status in ("ZARR_ERR_NOT_FOUND", "ZARR_ERR_PERMISSION", "ZARR_ERR_METADATA"):
            return False
        raise


def _outermost_group(path: str, is_group: Callable[[str], bool], start: int = 1) -> str:
    """The shortest part of the path that ends at a "/" from `start` on and is a group, or else all of it. This is the
    command's rule too. It passes folders that are no groups, since consolidated metadata can list what is in them."""
    above = (path[:end] for end in range(start, len(path)) if path[end] == "/")
    return next(filter(is_group, above), path)


def _reopen(kind: type[Store], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Store:
    return kind(*arguments, **keywords)


class LocalStore(Store):
    """A directory, which the first change creates."""

    def __init__(self, root: str | os.PathLike[str], **settings: Unpack[Settings]) -> None:
        if not os.fspath(root):
            raise ValueError("the directory's path is empty")
        super().__init__(os.fspath(root), settings)
        path = os.path.join(os.getcwd(), root)
        self.root = top = os.path.realpath(path) if ".." in path.split("/") else os.path.normpath(path)
        if not self.read_only:
            top, self._prefix = self._split_at_outermost_group()
        label = top if self._prefix else self._label
        self._handle = _native.open_directory(_options(label, settings, _ALL_CORES), os.fsencode(top))

    def _is_group_at(self, folder: str) -> bool:
        probing = _options(self._label, {"read_only": True}, 1)
        return os.path.isdir(folder) and _is_group(_native.open_directory(probing, os.fsencode(folder)))

    def _split_at_outermost_group(self) -> tuple[str, str]:
        """A link within a group is a part of that group, so only links above it are resolved."""
        top = _outermost_group(self.root, self._is_group_at)
        path = os.path.realpath(top) + self.root[len(top) :]
        if path != self.root:
            top = _outermost_group(path, self._is_group_at)
        return (self.root, "") if top == path else (top, path[len(top) + 1 :])

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (LocalStore, (self.root,), self._settings)


class MemoryStore(Store):
    """After a fork or a pickle, the other process has a copy of its own."""

    def __init__(self, _image: bytes | None = None, /, **settings: Unpack[Settings]) -> None:
        super().__init__("memory", settings)
        self._handle = _native.open_memory(_options(self._label, settings, _ALL_CORES), _image)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (MemoryStore, (_native.memory_image(self._handle),), self._settings)


class ZipStore(Store):
    """Changes reach the archive all at once, when the store is closed. An exception that leaves a `with` block drops
    them."""

    def __init__(
        self, path: str | os.PathLike[str], *, mode: Literal["r", "a", "w"] = "r", **settings: Unpack[Settings]
    ) -> None:
        _need("zlib", "zip archives")
        if mode not in _ZIP_MODES:
            raise ValueError(f"mode must be 'r', 'a' or 'w', not {mode!r}")
        settings["read_only"] = mode == "r" or settings.get("read_only", False)
        super().__init__(os.fspath(path), settings)
        self.path = os.path.join(os.getcwd(), path)
        options = _options(self._label, settings, _ALL_CORES)
        self._handle = _native.open_zip(options, os.fsencode(self.path), _ZIP_MODES[mode])
        if not self.read_only:
            weakref.finalize(self, _native.close_store, self._handle, False)

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.read_only:
            raise TypeError(f"{self}: an archive that is being written belongs to one process")
        return _reopen, (ZipStore, (self.path,), self._settings)


def _is_zip_name(path: str) -> bool:
    return path.lower().endswith((".zip", ".ozx"))


class RemoteStore(Store):
    """An s3:// URL; or for reading an http://, https://, gs:// or az:// one, or a zip archive at any of them."""

    def __init__(
        self, url: str, *, storage_options: Mapping[str, Any] | None = None, **settings: Unpack[Settings]
    ) -> None:
        _need("curl", "URLs")
        scheme, _, rest = url.partition("://")
        is_s3 = scheme.lower() == "s3"
        place, mark, query = (rest, "", "") if is_s3 else rest.partition("?")
        base = f"{scheme.lower()}://{place.rstrip('/')}"
        is_zip = _is_zip_name(base) and "/" in place.rstrip("/")
        settings["read_only"] = settings.get("read_only", False) or is_zip or not is_s3
        super().__init__(re.sub("://[^/]*@", "://", base), settings)  # Messages give no password or signature.
        self.url, self._storage_options = url, dict(storage_options or {})
        remote = _remote.parse(base, self._storage_options)
        options = _options(self._label, settings, 0)
        if is_zip:
            _need("zlib", "zip archives")
            folder, _, name = base.rpartition("/")
            outer = _native.open_remote(options, folder + mark + query, remote)
            key = urllib.parse.unquote(name) if base.startswith("http") else name
            self._handle = _native.open_zip_in(options._replace(threads=options.threads or 8), outer, key)
            return
        top = base
        if not self.read_only:
            top = _outermost_group(base, lambda at: _is_group(_native.open_remote(options, at, remote)), len("s3://"))
        self._prefix = base[len(top) :].strip("/")
        self._handle = _native.open_remote(
            options._replace(label=top) if self._prefix else options, top + mark + query, remote
        )

    @classmethod
    def from_url(cls, url: str, storage_options: Mapping[str, Any] | None = None, **settings: Unpack[Settings]) -> Self:
        return cls(url, storage_options=storage_options, **settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reconnect, (self._identity, self.url, self._storage_options, self._settings)


FsspecStore = RemoteStore


@functools.lru_cache(maxsize=16)
def _place_for(identity: str) -> list[RemoteStore]:
    return []


def _reconnect(identity: str, url: str, storage_options: dict[str, Any], settings: Settings) -> RemoteStore:
    """A worker that is sent one store with every task keeps its connections."""
    kept = _place_for(identity)
    if not kept or _native.is_closed(kept[0]._handle):
        kept[:] = [RemoteStore(url, storage_options=storage_options, **settings)]
    return kept[0]


StoreLike = Store | str | os.PathLike[str] | dict[str, Any] | None


def to_store(given: StoreLike, mode: str, storage_options: Mapping[str, Any] | None) -> Store:
    """For a node that is opened in that mode."""
    name = os.fspath(given) if isinstance(given, (str, os.PathLike)) else None
    if name is not None and name.startswith("file://"):
        name = urllib.parse.unquote(name.removeprefix("file://"))
    if name is not None and _URL.match(name):
        return RemoteStore(name, storage_options=storage_options, read_only=mode == "r")
    if storage_options:
        raise TypeError("storage_options are for URLs")
    if name is not None and not os.path.isdir(name) and (_is_zip_name(name) or os.path.isfile(name)):
        if mode == "r" or (mode in ("a", "r+") and os.path.exists(name)):
            return ZipStore(name)
        raise AccessError(f"{name}: an archive is written when it is closed, so use `with ZipStore(path, mode='w')`")
    if name is not None:
        return LocalStore(name, read_only=mode == "r")
    if given is None:
        return MemoryStore()
    if isinstance(given, dict) and given.keys() <= {"zarrh"}:
        given = given.setdefault("zarrh", MemoryStore())  # So that the same dict opens the same nodes again.
    if not isinstance(given, Store):
        raise TypeError(f"a store is a path, a URL, None or one of zarrh.storage, not a {type(given).__name__}")
    return given
