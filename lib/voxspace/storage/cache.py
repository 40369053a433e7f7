"""Results kept on disk by content, settings and code version."""

import os
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from importlib.metadata import version
from pathlib import Path
from typing import ParamSpec, TypeVar

import platformdirs

from voxspace.storage.atomic import replacing
from voxspace.storage.digest import UndigestableError, digest

P = ParamSpec("P")
R = TypeVar("R")


def cache_dir() -> Path:
    """``$VOXSPACE_CACHE``, or the user's cache folder. All of it may be deleted at any time."""
    return Path(os.environ.get("VOXSPACE_CACHE") or platformdirs.user_cache_dir("voxspace"))


def cached(func: Callable[P, R]) -> Callable[P, R]:
    """Keep the results of a module-level function on disk.

    The key covers the content of the arguments, the source of the function's module and of what that
    imports from voxspace, and the numerical libraries' versions. Entries are written atomically and
    carry a checksum: a damaged one is computed again. Arguments that cannot be digested, such as a
    lambda, just skip the cache.
    """

    @wraps(func)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            key = digest(func, args, sorted(kwargs.items()), _libraries())
        except UndigestableError:
            return func(*args, **kwargs)
        path = cache_dir() / "results" / key[:2] / key[2:]
        with suppress(OSError):
            entry = memoryview(path.read_bytes())
            if entry[:4] == _checksum(key, entry[4:]):
                return pickle.loads(entry[4:])
        result = func(*args, **kwargs)
        payload = pickle.dumps(result, protocol=5)
        with suppress(OSError), replacing(path) as temporary:  # a full disk costs time, not the result
            temporary.write_bytes(_checksum(key, payload) + payload)
        return result

    return wrapper


def _checksum(key: str, payload: bytes | memoryview) -> bytes:
    return zlib.crc32(payload, zlib.crc32(key.encode())).to_bytes(4)


@cache
def _libraries() -> str:
    return " ".join(version(name) for name in ("numpy", "scipy", "scikit-learn", "soundfile", "soxr"))
