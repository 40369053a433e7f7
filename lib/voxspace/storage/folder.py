"""The cache's folder: a file for each entry, within a size limit.

There is no database and no lock between processes, so the folder may lie on a network file system. An entry
may vanish at any moment, which only makes it a miss.
"""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import platformdirs

from voxspace.errors import InputError
from voxspace.storage.atomic import replacing

LIMIT_VARIABLE = "VOXSPACE_CACHE_LIMIT"
DEFAULT_LIMIT = "10GB"
_BLOCK = 4096  # bytes; a file takes a whole number of these
_KEPT_SHARE = 0.8  # of the limit, after an eviction, so that the next is some way off
_ABANDONED_NS = 3600 * 10**9  # an unfinished file this old has lost its writer
# Each writer appends a byte to this file for each block that it stores, so its length tells the cache's size.
_TALLY = ".voxspace-tally"
_RESULT = re.compile(r"[0-9a-f]{38}")
_INVENTORY = re.compile(r"[0-9a-f]{32}\.json")
_UNFINISHED = re.compile(r"\.[0-9a-f]{32}\.part(\.json)?")
_evicting = threading.Lock()


class Stored(NamedTuple):
    """An entry's last use in nanoseconds, its size on disk in bytes, and its path."""

    used: int
    size: int
    path: str


def cache_dir() -> Path:
    """``$VOXSPACE_CACHE``, or the user's cache folder. All that voxspace puts there may be deleted at any time."""
    return Path(os.environ.get("VOXSPACE_CACHE") or platformdirs.user_cache_dir("voxspace"))


def size_limit() -> int:
    """``$VOXSPACE_CACHE_LIMIT`` in bytes."""
    return _bytes(os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT)


@cache
def _bytes(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise InputError(
            f"{LIMIT_VARIABLE} is {text!r}. Give a size such as 500MB or 20GB, or 0 to store nothing."
        )
    number, prefix, binary = match.groups()
    base = 1024 if binary else 1000
    return int(float(number) * base ** " kmgt".index(prefix or " "))


def result_path(key: str) -> Path:
    """Where the result with this key lies."""
    root = cache_dir()
    _meet_limit(root, size_limit())
    return root.joinpath("results", key[:2], key[2:])


@cache
def _meet_limit(root: Path, limit: int) -> None:
    """Once in a process, so that a lowered limit holds even if nothing new is stored."""
    with suppress(OSError):
        tally = root / _TALLY
        if not tally.exists() or tally.stat().st_size * _BLOCK > limit:
            evict(limit)


def read_entry(path: Path) -> bytes:
    """An entry's bytes. It becomes the last to be evicted."""
    with open(path, "rb", buffering=0) as file:
        content = file.read()
        modified = os.fstat(file.fileno()).st_mtime_ns
    with suppress(OSError):  # another user's entry, or a read-only folder
        os.utime(path, ns=(time.time_ns(), modified))
    return content


def write_entry(path: Path, content: bytes) -> None:
    """Store an entry if it fits, and evict others if need be. A full disk costs time, not the result."""
    limit = size_limit()
    blocks = _blocks(len(content))
    if blocks * _BLOCK > limit * _KEPT_SHARE:
        return
    with suppress(OSError):
        with replacing(path) as temporary:
            temporary.write_bytes(content)
        with open(cache_dir() / _TALLY, "ab") as tally:
            uncounted = tally.tell() == 0
            tally.write(bytes(blocks))
            full = tally.tell() * _BLOCK > limit
        if uncounted or full:
            evict(limit)


def evict(limit: int) -> None:
    """Count the entries and, if they take more than `limit` bytes, delete those unused for longest."""
    with _evicting:
        tally = cache_dir() / _TALLY
        before = tally.stat().st_size if tally.exists() else 0
        stored = sorted(entries())
        size = sum(entry.size for entry in stored)
        target = limit * _KEPT_SHARE if size > limit else limit
        for entry in stored:
            if size <= target:
                break
            _delete(entry.path)
            size -= entry.size
        if stored or before:
            with open(tally, "ab") as file:
                added_meanwhile = max(file.tell() - before, 0)
                file.truncate(size // _BLOCK + added_meanwhile)


def entries() -> Iterator[Stored]:
    """The files that are named and placed as entries are. Downloaded corpora are not among them."""
    shards = [item for item in _listing(cache_dir() / "results") if re.fullmatch("[0-9a-f]{2}", item.name)]
    places = [(Path(shard), _RESULT) for shard in shards if not shard.is_symlink()]
    for folder, pattern in [*places, (cache_dir() / "inventory", _INVENTORY)]:
        for item in _listing(folder):
            with suppress(OSError):
                status = item.stat(follow_symlinks=False)
                used = max(status.st_atime_ns, status.st_mtime_ns)
                abandoned = _UNFINISHED.fullmatch(item.name) and used < time.time_ns() - _ABANDONED_NS
                if item.is_file(follow_symlinks=False) and (pattern.fullmatch(item.name) or abandoned):
                    yield Stored(used, _blocks(status.st_size) * _BLOCK, item.path)


def _blocks(size: int) -> int:
    return size // _BLOCK + 1


def _listing(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as items:
        return list(items)
    return []


def _delete(path: str) -> None:
    """Delete a file only if it also begins as an entry does: a checksum and a pickle, or an inventory."""
    with suppress(OSError):
        with open(path, "rb") as file:
            head = file.read(8192)
        is_inventory = head == b"{}" or re.match(rb'\{".*": \["\d+ -?\d+ -?\d+ \d+", ', head)
        if head[4:6] == b"\x80\x05" or is_inventory or _UNFINISHED.fullmatch(os.path.basename(path)):
            os.unlink(path)
