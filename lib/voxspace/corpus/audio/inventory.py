"""Digest and inspect audio files, remembering the answers until a file changes."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from voxspace.corpus.audio.reading import AudioInfo, inspect_audio
from voxspace.errors import InputError
from voxspace.parallel import pmap
from voxspace.storage.digest import UndigestableError, digest
from voxspace.storage.folder import cache_dir, read_entry, write_entry

# File times are coarse, so a file this young could change again without its times changing.
_SETTLED_NS = 3_000_000_000
_BATCH = 64


class Entry(NamedTuple):
    """One sound file: how to tell that it has changed, its SHA-256, and what it holds."""

    stamp: str
    modified: int
    content: str
    info: AudioInfo


def file_digest(path: str | Path) -> str:
    """Return the SHA-256 of a file's content."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def take_inventory(paths: Iterable[str], root: Path) -> dict[str, Entry | str]:
    """Map each path of the corpus at `root` to its entry, or to what is wrong with it."""
    index = _index_path(root)
    known = _read_index(index) if index else {}
    settled = time.time_ns() - _SETTLED_NS
    found: dict[str, Entry | str] = {}
    new, young = [], set()
    for path in dict.fromkeys(paths):
        try:
            status = os.stat(path)
        except OSError, ValueError:
            found[path] = "no such file"
            continue
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        if path in known and known[path].stamp == stamp:
            found[path] = known[path]
        elif not os.path.isfile(path):
            found[path] = "not a file"
        else:
            new.append((path, stamp, status.st_mtime_ns))
            if max(status.st_mtime_ns, status.st_ctime_ns) > settled:
                young.add(path)
    if new:
        batches = [new[i : i + _BATCH] for i in range(0, len(new), _BATCH)]
        found.update(chain(*pmap(_inspect, batches, label="Checking audio", local=True)))
        keep = {p: e for p, e in found.items() if isinstance(e, Entry) and p not in young}
        if index:
            write_entry(index, json.dumps(keep).encode())
    return found


def _inspect(files: list[tuple[str, str, int]]) -> list[tuple[str, Entry | str]]:
    results: list[tuple[str, Entry | str]] = []
    for path, stamp, modified in files:
        try:
            info = inspect_audio(Path(path))
            results.append((path, Entry(stamp, modified, file_digest(path), info)))
        except InputError as error:
            results.append((path, str(error)))
    return results


def _index_path(root: Path) -> Path | None:
    """One index for each corpus and each version of the code and decoders that fill it, if these are known."""
    try:
        key = digest(str(root.absolute()), _inspect)
    except UndigestableError:
        return None
    return cache_dir() / "inventory" / f"{key[:32]}.json"


def _read_index(index: Path) -> dict[str, Entry]:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {
            path: Entry(stamp, modified, content, AudioInfo(*info))
            for path, (stamp, modified, content, info) in json.loads(read_entry(index)).items()
        }
    return {}
