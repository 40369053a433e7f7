"""Labelled vectors in a table, an ``.npz`` file, or the NIST i-vector challenge's file."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.listing import Listing, some
from voxspace.corpus.readers.delimited import COLUMNS, Sheet, column_name
from voxspace.corpus.readers.manifest import read_times
from voxspace.corpus.readers.text import numbered_lines
from voxspace.errors import InputError
from voxspace.limits import MAX_BYTES, MAX_WIDTH

_LABELS = ("id", "language", "speaker", "phrase", "split", "duration")


def numbers(cells: Sequence[str] | Sequence[bytes]) -> np.ndarray:
    """The cells as floats, or all NaN if one is no number, so that the item is rejected by its line."""
    try:
        return np.array(cells, float)
    except ValueError:
        return np.full(len(cells), np.nan)


def with_vectors(layout: str, typed: pd.DataFrame, vectors: Sequence[np.ndarray] | np.ndarray) -> Listing:
    """List embeddings beside their labels, which are all text. They must have one width."""
    if not len(vectors):
        return Listing(layout, typed.drop(columns="duration", errors="ignore"))
    sizes = np.array([len(vector) for vector in vectors])
    width = int(np.bincount(sizes).argmax())
    if not 1 <= width <= MAX_WIDTH:
        where = typed["where"].iloc[int(np.argmax(sizes == width))]
        raise InputError(f"{where}: an embedding has from 1 to {MAX_WIDTH} values, not {width}")
    if (sizes != width).any():
        vectors = [vector if len(vector) == width else np.zeros(width) for vector in vectors]
    table = typed.drop(columns="duration", errors="ignore")
    if "id" not in table:
        table["id"] = [f"item-{number}" for number in range(1, len(table) + 1)]
    listing = Listing(layout, table, np.asarray(vectors, float))
    lengths = pd.Series(sizes).astype(str)
    listing.reject(sizes != width, "unequal lengths: it has " + lengths + f" values, but most have {width}")
    read_times(listing, typed, "duration")
    return listing


def read_embedding_table(sheet: Sheet) -> Listing:
    """Read vectors from numbered columns, from one column of lists, or from all the other columns."""
    labels = {name: i for i, name in enumerate(sheet.header) if name in _LABELS}
    if "id" not in labels and "path" in sheet.header:
        labels["id"] = sheet.header.index("path")
    columns = feature_columns(sheet.header)
    rows, vectors = [], []
    for where, cells, fault in sheet.rows():
        rows.append((where, fault, *(cells[i] for i in labels.values())))
        values = [cells[i] for i in columns]
        if len(values) == 1 and re.search(r"[\s\[]|,.*[,.]", values[0]):
            values = re.findall(r"[^\s,;\[\]()]+", values[0])
        vectors.append(numbers([value.replace(",", ".") for value in values]))
    listing = with_vectors(
        "embeddings", pd.DataFrame(rows, columns=["where", "fault", *labels], dtype=str), vectors
    )
    used = {*columns, *labels.values()}
    if unused := [name for i, name in enumerate(sheet.header) if name and i not in used]:
        listing.notes.append(f"Columns not used: {some(unused)}.")
    return listing


def feature_columns(header: list[str]) -> list[int]:
    """The columns that hold a table's vectors."""
    others = {i: name for i, name in enumerate(header) if name and name not in COLUMNS.values()}
    others = {i: name for i, name in others.items() if not re.match(r"unnamed|index$", name, re.I)}
    stems = {i: name.rstrip("0123456789").lower() for i, name in others.items() if name[-1].isdigit()}
    for stem, count in Counter(stems.values()).most_common(1):
        if count > 1:
            return [i for i in stems if stems[i] == stem]
    return [header.index("vector")] if "vector" in header else list(others)


def read_npz(path: Path) -> Listing:
    """Read one 2-D array of vectors, and 1-D arrays named like a manifest's columns."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
            arrays = {
                {"y": "language", "ids": "id"}.get(k, column_name(k)): np.asarray(archive[k]) for k in archive
            }
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        advice = "; save labels with np.array(labels, dtype=str)" if "pickle" in str(error) else ""
        raise InputError(f"{path}: cannot be read as an .npz file ({error}){advice}") from None
    matrices = [
        name for name, a in arrays.items() if a.ndim == 2 and a.dtype.kind in "fiu" and name not in _LABELS
    ]
    if "vector" not in matrices and len(matrices) != 1:
        raise InputError(f"{path}: it needs one 2-D array of numbers, or one called vectors")
    vectors = arrays["vector" if "vector" in matrices else matrices[0]]
    typed = pd.DataFrame({"where": [f"{path}, row {row}" for row in range(len(vectors))]})
    for name in set(_LABELS) & set(arrays):
        column = arrays[name].ravel()
        if len(column) != len(vectors):
            raise InputError(f"{path}: {len(vectors)} vectors, but {len(column)} values of {name}")
        typed[name] = (
            np.char.decode(column, errors="replace") if column.dtype.kind == "S" else column.astype(str)
        )
    return with_vectors("embeddings", typed, vectors)


def read_nist(path: Path) -> Listing:
    """Read id, duration, language and the numbers by position, whatever the header calls them."""
    rows: list[tuple[str, ...]] = []
    vectors, headed = [], False
    for where, line in numbered_lines(path):
        delimiter = next((mark for mark in "\t;" if mark in line), ",")
        cells = [cell.strip() for cell in line.replace('"', "").split(delimiter, 3)] + [""] * 3
        if not rows and not headed and np.isnan(numbers([cells[1].replace(",", ".")])).all():
            headed = cells[0].lower() == "ivectorid" or len(cells[3]) > 400  # else a title
        elif cells[2] != "out_of_set":
            rows.append((where, cells[0], cells[1], cells[2].strip("-")))
            vectors.append(numbers(cells[3].replace(delimiter, " ").replace(",", ".").split()))
    typed = pd.DataFrame(rows, columns=["where", "id", "duration", "language"], dtype=str)
    listing = with_vectors("nist", typed, vectors)
    listing.origin, listing.credit = "original", "NIST 2015 Language Recognition i-Vector Challenge."
    return listing
