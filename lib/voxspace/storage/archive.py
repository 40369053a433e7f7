"""Saved models and voices: a versioned ``.npz`` of plain arrays and one JSON header, with no pickle.

The header's ``state`` follows a `Schema`, with ``{"$array": name}`` in the place of each array.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from voxspace.errors import InputError
from voxspace.storage.atomic import replacing
from voxspace.storage.npz import TooLargeError, open_npz
from voxspace.storage.schema import Schema

FORMAT_VERSION = 2


def write_archive(path: str | PathLike[str], kind: str, state: Schema) -> None:
    """Save `state` atomically, at exactly `path`."""
    arrays: dict[str, Any] = {}

    def refer(array: np.ndarray) -> dict[str, str]:
        name = f"array_{len(arrays)}"
        arrays[name] = array
        return {"$array": name}

    header = {"format": f"voxspace {kind}", "version": FORMAT_VERSION, "state": state.model_dump()}
    text = json.dumps(header, default=refer)
    try:
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, header=np.array(text), **arrays)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def read_archive[S: Schema](
    path: str | PathLike[str], kind: str, schema: type[S], from_v1: Callable[[Any], Any]
) -> S:
    """What `write_archive` saved. Another kind, a newer version or a field that does not fit is refused by name.

    `from_v1` turns the state of format version 1 into that of `schema`, both as plain dicts and lists. In
    version 1 each dict has the attributes of an object, and its class's name under ``"$object"``.
    """
    version, state = _read_state(path, kind)
    damaged = f"{path} is a damaged voxspace {kind}"
    try:
        return schema.model_validate(from_v1(state) if version == 1 else state)
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc'])) or 'state'}: {fault['msg']}" for fault in error.errors()
        ]
        raise InputError(f"{damaged}. {'; '.join(faults[:5]).replace('Value error, ', '')}.") from None
    except KeyError as error:
        raise InputError(f"{damaged}. It has no field {error}.") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"{damaged}. Its fields are not those of format version {version}.") from error


def kind_of(path: str | PathLike[str]) -> str:
    """What a saved file is: a "language model", a "speaker model" or a "voice"."""
    with _opened(path, "model") as archive:
        return json.loads(str(archive["header"]))["format"].removeprefix("voxspace ")


def check_replaceable(path: Path, kind: str) -> None:
    """Refuse to write over anything but an earlier file of the same kind, such as a recording named by mistake."""
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(InputError):
        if kind_of(path) == kind:
            return
    raise InputError(
        f"{path} exists and is not a voxspace {kind}, so it is left as it is. Choose another name."
    )


def _read_state(path: str | PathLike[str], kind: str) -> tuple[int, Any]:
    with _opened(path, kind) as archive:
        text = str(archive["header"])
        header = json.loads(text)
        if header["format"] != f"voxspace {kind}":
            raise InputError(f"{path} is a {header['format']}, not a voxspace {kind}.")
        if header["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {header['version']}, but this voxspace reads up to "
                f"{FORMAT_VERSION}. Upgrade voxspace."
            )
        array_called = cache(archive.__getitem__)  # however often the header names it

        def resolve(entry: dict[str, Any]) -> Any:
            return array_called(entry["$array"]) if "$array" in entry else entry

        return header["version"], json.loads(text, object_hook=resolve)["state"]


@contextmanager
def _opened(path: str | PathLike[str], kind: str) -> Iterator[Any]:
    """The file's arrays by name. Whatever goes wrong while they are read becomes an `InputError`."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115 - a failure to open is told apart from damage
    except OSError as error:
        raise InputError(f"Cannot read {Path(path).absolute()}: {error.strerror}.") from error
    try:
        with file, open_npz(file) as archive:
            yield archive
    except TooLargeError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    except InputError:
        raise
    except Exception as error:  # damage surfaces as any of a dozen errors of zipfile, zlib, numpy and json
        raise InputError(f"{path} is not a voxspace {kind}, or it is damaged.") from error
