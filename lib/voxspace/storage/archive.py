"""The saved-model format: a versioned ``.npz`` of plain arrays and one JSON header, with no pickle.

In the header an array is ``{"$array": name}``, and an object ``{"$object": class name, **attributes}``. So the
names of saved classes and of their attributes are part of the format.
"""

import json
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from voxspace.errors import InputError
from voxspace.limits import MAX_BYTES
from voxspace.storage.atomic import replacing

FORMAT_VERSION = 1
_DAMAGE = (KeyError, TypeError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error)


def write_archive(path: str | PathLike[str], kind: str, state: object) -> None:
    """Save objects, dicts and lists of arrays and JSON scalars atomically, at exactly `path`."""
    arrays: dict[str, Any] = {}

    def refer(value: object) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            return {"$object": type(value).__name__, **{k: v for k, v in vars(value).items() if k[0] != "_"}}
        name = f"array_{len(arrays)}"
        arrays[name] = value.astype(str) if value.dtype == object else value
        return {"$array": name}

    header = {"format": f"voxspace {kind}", "version": FORMAT_VERSION, "state": state}
    text = json.dumps(header, default=refer)
    try:
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, header=np.array(text), **arrays)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def read_archive(path: str | PathLike[str], kind: str, classes: Iterable[type] = ()) -> Any:
    """What `write_archive` saved, made only of `classes`. Another kind or a newer version is refused by name."""
    stored_names = {"LanguageHMM": "LanguageModel", "HMMClassifier": "Recognisers"}
    known = {name: cls for cls in classes for name in (cls.__name__, stored_names.get(cls.__name__))}

    def restore(entry: dict[str, Any]) -> Any:
        if "$array" in entry:
            return archive[entry["$array"]]
        if "$object" not in entry:
            return entry
        restored: object = object.__new__(known[entry.pop("$object")])
        vars(restored).update(entry)
        return restored

    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than {MAX_BYTES >> 30} GB, the limit for a {kind}.")
            text = str(archive["header"])
            header = json.loads(text)
            if header["format"] != f"voxspace {kind}":
                raise InputError(f"{path} is a {header['format']}, not a voxspace {kind}.")
            if header["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {header['version']}, but this voxspace reads up to "
                    f"{FORMAT_VERSION}. Upgrade voxspace."
                )
            return json.loads(text, object_hook=restore)["state"]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is not a voxspace {kind}, or it is damaged.") from error


def check_replaceable(path: Path, kind: str) -> None:
    """Refuse to write over anything but an earlier file of the same kind, such as a recording named by mistake."""
    if not path.exists() or not path.stat().st_size:
        return
    with (
        suppress(*_DAMAGE),
        path.open("rb") as file,
        np.lib.npyio.NpzFile(file, allow_pickle=False) as archive,
    ):
        if json.loads(str(archive["header"]))["format"] == f"voxspace {kind}":
            return
    raise InputError(
        f"{path} exists and is not a voxspace {kind}, so it is left as it is. Choose another name."
    )
