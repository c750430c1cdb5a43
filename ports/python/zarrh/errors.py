"""The exceptions. Each is one of Python's own too, and has zarr-python's name where that has one."""

import errno


class ZarrError(Exception):
    """A failure in the library. The message gives the store, the key and the cause."""

    status = ""
    """The library's name for it, such as "ZARR_ERR_RANGE"."""


class ArgumentError(ZarrError, ValueError):
    """The call makes no sense as written, or passes a stated limit."""


class BoundsCheckError(ZarrError, IndexError):
    """An index leaves the array."""


class NodeNotFoundError(ZarrError, FileNotFoundError, ValueError):
    """There is no array or group at the path."""


class NodeExistsError(ZarrError, FileExistsError, ValueError):
    """Something else is at the path."""


class NodeTypeError(ZarrError, TypeError, ValueError):
    """The node is of another kind than the call needs."""


class MetadataValidationError(ZarrError, ValueError):
    """The metadata is not valid Zarr."""


class CorruptError(ZarrError, OSError):
    """A chunk or shard is damaged."""


class UnsupportedError(ZarrError, NotImplementedError):
    """Valid, but beyond the library, this build or this store."""


class OutOfMemoryError(ZarrError, MemoryError):
    """The library could not allocate."""


class StoreError(ZarrError, OSError):
    """The store failed, or is full."""


class AccessError(ZarrError, PermissionError, ValueError):
    """The store is read-only, or access was denied."""


class LockTimeoutError(ZarrError, TimeoutError):
    """A lock was not free in time."""


class OutcomeUnknownError(StoreError):
    """The change may or may not have landed. Repeat an append with `if_length`."""


class StaleError(ZarrError, RuntimeError):
    """The array was deleted, replaced or shrunk since it was opened. Open it again."""


class ValueOverflowError(ZarrError, OverflowError, ValueError):
    """A value does not fit the type or the filter that it is stored through."""


class LengthConditionError(ZarrError, RuntimeError):
    """The length is not the `if_length` of an append, which has changed nothing."""


class UnequalLengthsError(ZarrError, ValueError):
    """The arrays of a dataset differ in length."""


BaseZarrError = ZarrError
ArrayNotFoundError = GroupNotFoundError = NodeNotFoundError
ContainsArrayError = ContainsGroupError = NodeExistsError
NodeTypeValidationError = NodeTypeError

_BY_STATUS: dict[str, type[ZarrError]] = {
    "ARGUMENT": ArgumentError,
    "BUFFER": ArgumentError,
    "LIMIT": ArgumentError,
    "RANGE": BoundsCheckError,
    "NOT_FOUND": NodeNotFoundError,
    "EXISTS": NodeExistsError,
    "TYPE": NodeTypeError,
    "METADATA": MetadataValidationError,
    "CORRUPT": CorruptError,
    "UNSUPPORTED": UnsupportedError,
    "MEMORY": OutOfMemoryError,
    "PERMISSION": AccessError,
    "TIMEOUT": LockTimeoutError,
    "OUTCOME_UNKNOWN": OutcomeUnknownError,
    "STALE": StaleError,
    "OVERFLOW": ValueOverflowError,
    "CONDITION": LengthConditionError,
    "UNEQUAL": UnequalLengthsError,
}


def _from_status(status: str, store: str, message: str) -> ZarrError:
    """The extension module calls this."""
    if "ZARR_USE_" in message:
        message += "; for zarrh, install that library with its headers, then install zarrh again"
    error = _BY_STATUS.get(status.removeprefix("ZARR_ERR_"), StoreError)(f"{store}: {message}")
    error.status = status
    if isinstance(error, OSError) and status == "ZARR_ERR_NO_SPACE":
        error.errno = errno.ENOSPC
    return error
