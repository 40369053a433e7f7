"""Labelled vectors, and tables of them."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from voxspace.corpus.listing import Listing, some
from voxspace.corpus.readers.delimited import COLUMNS, Sheet
from voxspace.corpus.readers.manifest import read_times
from voxspace.errors import InputError
from voxspace.limits import MAX_WIDTH

VECTOR_LABELS = ("id", "language", "speaker", "phrase", "split", "duration")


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
    listing, width = with_width(layout, typed, sizes, "an embedding")
    if (sizes != width).any():
        vectors = [vector if len(vector) == width else np.zeros(width) for vector in vectors]
    with np.errstate(invalid="ignore"):  # a signalling NaN is rejected with the others
        listing.vectors = np.asarray(vectors, float)
    return listing


def with_width(layout: str, typed: pd.DataFrame, sizes: np.ndarray, unit: str) -> tuple[Listing, int]:
    """List items of `sizes` values each, rejecting those unlike the commonest size, which is returned too."""
    values, counts = np.unique(sizes, return_counts=True)
    width = int(values[counts.argmax()])
    if not 1 <= width <= MAX_WIDTH:
        where = typed["where"].iloc[int(np.argmax(sizes == width))]
        raise InputError(f"{where}: {unit} has from 1 to {MAX_WIDTH} values, not {width}")
    table = typed.drop(columns="duration", errors="ignore")
    if "id" not in table:
        table["id"] = [f"item-{number}" for number in range(1, len(table) + 1)]
    listing = Listing(layout, table)
    lengths = pd.Series(sizes).astype(str)
    listing.reject(
        sizes != width, f"unequal lengths: {unit} has " + lengths + f" values, but most have {width}"
    )
    read_times(listing, typed, "duration")
    return listing, width


def read_embedding_table(sheet: Sheet) -> Listing:
    """Read vectors from numbered columns, from one column of lists, or from all the other columns."""
    labels = {name: i for i, name in enumerate(sheet.header) if name in VECTOR_LABELS}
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
