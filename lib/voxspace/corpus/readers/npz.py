"""Embeddings or frames in an ``.npz`` file, beside 1-D arrays named like a manifest's columns."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.listing import Listing, some
from voxspace.corpus.readers.embeddings import VECTOR_LABELS, with_vectors
from voxspace.corpus.readers.frames import with_frames
from voxspace.corpus.readers.headings import hint_of, in_milliseconds, preferred, role_of
from voxspace.corpus.readers.kaldi import Directory
from voxspace.errors import InputError
from voxspace.storage.npz import open_npz

Arrays = dict[str, np.ndarray]
_ALIASES = {"y": "language", "ids": "id", "phrases": "phrase", "length": "lengths", "n_frames": "lengths"}


def read_npz(path: Path) -> Listing:
    """Read one matrix of vectors, all frames with their ``lengths``, or one matrix of frames for each item."""
    arrays = _arrays(path)
    keys = _label_keys(path, arrays)
    labels = {role: arrays[key].ravel() for role, key in keys.items()}
    if "duration" in keys and in_milliseconds(keys["duration"]) and labels["duration"].dtype.kind in "fiu":
        labels["duration"] = labels["duration"] / 1000
    others = {key: array for key, array in arrays.items() if key not in keys.values()}
    data = {key: array for key, array in others.items() if array.ndim > 1 and array.dtype.kind in "fiu"}
    named = [key for key in data if key == "frames" or role_of(key) == "vector"]
    if len(named) > 1:
        raise InputError(f"{path}: the arrays {some(named)} each give the features; save only one of them")
    if named:
        data = {named[0]: data[named[0]]}
    unused = [key for key in others if key not in data]
    for key in unused:
        role = hint_of(key)
        is_open = role in ("split", "speaker") and role not in keys and "fold" not in key.lower()
        if is_open and arrays[key].size > 1:
            raise InputError(f"{path}: the array {key} may give the {role}; call it {role}, or leave it out")
    listing = _read_items(path, data, labels)
    if "lengths" in keys and listing.vectors is not None:
        unused.append(keys["lengths"])
    if unused:
        listing.notes.append(f"Arrays not used: {some(unused, 200)}.")
    return listing


def _label_keys(path: Path, arrays: Arrays) -> dict[str, str]:
    """The name of the array that gives each label."""
    claims: dict[str, list[str]] = {}
    for key, array in arrays.items():
        role = _ALIASES.get(key) or role_of(key) or key
        if role in (*VECTOR_LABELS, "lengths") and (array.ndim < 2 or 1 in array.shape):
            claims.setdefault(role, []).append(key)
    best = {role: preferred(role, keys) for role, keys in claims.items()}
    for role, keys in best.items():
        if len(keys) > 1:
            raise InputError(
                f"{path}: the arrays {some(keys)} each give the {role}; call the right one {role}"
            )
    return {role: keys[0] for role, keys in best.items()}


def _read_items(path: Path, data: Arrays, labels: Arrays) -> Listing:
    lengths = labels.pop("lengths", None)
    if len(data) > 1:
        return _array_an_item(path, data, labels)
    if not data:
        raise InputError(f"{path}: it needs a 2-D array of numbers, called vectors or frames")
    key = next(iter(data))
    array = data[key]
    has_row_an_item = key != "frames" and all(len(column) == len(array) for column in labels.values())
    if array.ndim == 2 and key != "frames" and (lengths is None or has_row_an_item):
        return with_vectors("embeddings", _table(path, len(array), "vectors", labels), array)
    sequences = _cut(path, array, lengths)
    return with_frames("frames", _table(path, len(sequences), "sequences", labels), sequences)


def _arrays(path: Path) -> Arrays:
    try:
        with path.open("rb") as file, open_npz(file) as archive:
            return {key: np.asarray(archive[key]) for key in archive}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        advice = ""
        if "pickle" in str(error):
            advice = (
                "; save labels with np.array(labels, dtype=str), and sequences of frames as "
                "frames=np.concatenate(sequences), lengths=[len(x) for x in sequences]"
            )
        raise InputError(f"{path}: cannot be read as an .npz file ({error}){advice}") from None


def _cut(path: Path, frames: np.ndarray, lengths: np.ndarray | None) -> list[np.ndarray]:
    """Sequences from frames laid end to end, or from an (n_items, n_frames, n_features) array."""
    if frames.ndim > 3 or frames.size == 0:
        raise InputError(f"{path}: an array of shape {frames.shape} holds neither vectors nor frames")
    if lengths is None:
        padded = frames.ndim == 3 and (frames[:, -1] == frames[:, -1, :1]).all(axis=1).any()
        if frames.ndim == 2 or padded:
            raise InputError(f"{path}: add an array called lengths, with the number of frames of each item")
        return list(frames)
    if lengths.dtype.kind not in "iu" or not len(lengths) or lengths.min() < 0:
        raise InputError(f"{path}: lengths must be whole numbers of frames")
    if frames.ndim == 2 and lengths.sum() == len(frames):
        return np.split(frames, np.cumsum(lengths)[:-1])
    if frames.ndim == 3 and len(lengths) == len(frames) and lengths.max() <= frames.shape[1]:
        return [x[:length] for x, length in zip(frames, lengths, strict=True)]
    raise InputError(
        f"{path}: {len(lengths):,} lengths that sum to {lengths.sum():,} do not fit frames of shape {frames.shape}"
    )


def _array_an_item(path: Path, data: Arrays, labels: Arrays) -> Listing:
    """Labels follow the ``id`` array if that names the matrices, and else their order in the file."""
    if any(array.ndim != 2 for array in data.values()):
        raise InputError(f"{path}: it has several arrays of numbers; call the one to use vectors or frames")
    table = _table(path, len(data), "arrays of frames", labels)
    keys = list(data)
    if "id" in table and set(table["id"]) == set(keys):
        keys = list(table["id"])
    elif "id" in table and set(table["id"]) & set(keys):
        raise InputError(
            f"{path}: the ids and the arrays differ in {some(sorted(set(table['id']) ^ set(keys)))}"
        )
    elif "id" not in table:
        table["id"] = keys
    table["where"] = [f"{path}, array {key}" for key in keys]
    directory = Directory(path.parent)
    if not set(labels) - {"id"}:
        table = directory.label(table)
    listing = with_frames("frames", table, [data[key] for key in keys])
    listing.problems += directory.problems
    listing.notes += directory.notes
    return listing


def _table(path: Path, n_items: int, what: str, labels: Arrays) -> pd.DataFrame:
    table = pd.DataFrame({"where": [f"{path}, row {row}" for row in range(n_items)]})
    for name, column in labels.items():
        if len(column) != n_items:
            raise InputError(f"{path}: {n_items} {what}, but {len(column)} values of {name}")
        is_bytes = column.dtype.kind == "S"
        table[name] = np.char.decode(column, errors="replace") if is_bytes else column.astype(str)
    return table
