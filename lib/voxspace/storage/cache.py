"""Results kept on disk by content, settings and code."""

import inspect
import pickle
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, Protocol

from voxspace.storage.code import code_digest
from voxspace.storage.digest import UndigestableError, digest
from voxspace.storage.folder import cache_dir, read_entry, result_path, write_entry

__all__ = ["Folder", "cache_dir", "cached", "keys_of", "load", "place", "store"]


class Place(Protocol):
    """Pickled results by key."""

    def read(self, key: str) -> bytes | memoryview | None: ...

    def write(self, key: str, payload: bytes) -> None: ...


class Folder:
    """The `Place` in this machine's cache folder. A damaged entry is a miss."""

    def read(self, key: str) -> memoryview | None:
        path = result_path(key)
        with suppress(OSError):
            entry = memoryview(read_entry(path))
            if entry[:4] == _checksum(key, entry[4:]):
                return entry[4:]
        return None

    def write(self, key: str, payload: bytes) -> None:
        write_entry(result_path(key), _checksum(key, payload) + payload)


_FOLDER = Folder()
#: Where results are kept. During a task on a cluster it leads to the client's folder.
place: ContextVar[Place] = ContextVar("place", default=_FOLDER)


def cached[**P, R](func: Callable[P, R]) -> Callable[P, R]:
    """Keep the results of a module-level function of voxspace on disk.

    The key covers the content of the arguments, the code and constants that they and the function refer to,
    and the libraries' versions. If any of these is in doubt, as a user's own function is, the result is
    computed and not stored. An entry that cannot be loaded is computed again. Every call returns its own
    copy of the result.
    """

    @wraps(func)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        key = _key(func, args, kwargs)
        if key is None:
            return func(*args, **kwargs)
        with suppress(KeyError):
            return load(key)
        result = func(*args, **kwargs)
        store(key, result)
        return result

    return wrapper


def keys_of(func: partial[Any], items: Iterable[Any]) -> list[str]:
    """The keys under which ``func(item)`` is kept, for a partial of a `cached` function."""
    keys = (_key(inspect.unwrap(func.func), (*func.args, item), func.keywords) for item in items)
    return [key for key in keys if key is not None]


def load(key: str) -> Any:
    """What was stored under a digest. Raises `KeyError` if that is missing or cannot be loaded."""
    if payload := place.get().read(key):
        with suppress(Exception):  # unpickling can raise anything
            return pickle.loads(payload)
    raise KeyError(key)


def store(key: str, result: object) -> None:
    """Keep a result under a digest, if it can be pickled."""
    try:
        payload = pickle.dumps(result, protocol=5)
    except Exception:
        return
    place.get().write(key, payload)


def _key(func: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> str | None:
    try:
        return digest(code_digest(func), args, kwargs)
    except UndigestableError:
        return None


def _checksum(key: str, payload: bytes | memoryview) -> bytes:
    return zlib.crc32(payload, zlib.crc32(key.encode())).to_bytes(4)
