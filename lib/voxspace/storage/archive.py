"""The saved-model format: a versioned ``.npz`` of plain arrays and one JSON header, with no pickle."""

import json
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from voxspace.errors import InputError
from voxspace.limits import MAX_BYTES
from voxspace.storage.atomic import replacing

FORMAT_VERSION = 1
T = TypeVar("T")


def write_archive(path: str | PathLike[str], kind: str, state: dict[str, Any]) -> None:
    """Save `state` (nested dicts and lists of arrays and JSON scalars) atomically, at exactly `path`."""
    arrays: dict[str, Any] = {}

    def refer(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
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


def read_archive(path: str | PathLike[str], kind: str) -> dict[str, Any]:
    """The state saved by `write_archive`. Any other file, kind or newer version is refused by name."""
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
            return json.loads(text, object_hook=lambda d: archive[d["$array"]] if "$array" in d else d)[
                "state"
            ]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (KeyError, TypeError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a voxspace {kind}, or it is damaged.") from error


def estimator_state(estimator: Any) -> dict[str, Any]:
    """An estimator's parameters and public ``fitted_`` attributes, ready for `write_archive`."""
    fitted = {k: v for k, v in vars(estimator).items() if k.endswith("_") and not k.startswith("_")}
    return {"parameters": estimator.get_params(deep=False), "fitted": fitted}


def restore_estimator(cls: type[T], state: dict[str, Any]) -> T:
    """The inverse of `estimator_state`."""
    estimator = cls(**state["parameters"])
    vars(estimator).update(state["fitted"])
    return estimator
