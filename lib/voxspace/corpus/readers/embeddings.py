"""Labelled vectors, and tables of them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from voxspace.corpus.listing import Listing, some
from voxspace.corpus.readers.columns import Columns
from voxspace.corpus.readers.feature_columns import features_option
from voxspace.corpus.readers.headings import plain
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


def read_embedding_table(columns: Columns, features: list[int]) -> Listing:
    """Read vectors from the columns `features`, or from the lists in one column."""
    sheet = columns.sheet
    labels = {role: i for role, i in columns.roles.items() if role in VECTOR_LABELS}
    if "id" not in labels and "path" in columns.roles:
        labels["id"] = columns.roles["path"]
    if both := [sheet.names[i] for role, i in labels.items() if i in features and role != "duration"]:
        raise InputError(f"{sheet.where}: {some(both)} cannot be both a label and a feature")
    doubts = columns.doubts({"split", "speaker"})
    # Numbered folds of a cross-validation hold nothing out, so they are only listed.
    folds = [i for i in doubts if "fold" in plain(sheet.names[i]) and sheet.mostly(i, str.isdigit)]
    columns.refuse_doubts({i: role for i, role in doubts.items() if i not in (*features, *folds)})
    has_lists = len(features) == 1 and columns.holds_lists(features[0])
    rows, vectors = [], []
    for where, cells, fault in sheet.rows():
        rows.append((where, fault, *(cells[i] for i in labels.values())))
        values = _items(cells[features[0]]) if has_lists else [cells[i] for i in features]
        if "." not in "".join(values):  # a comma beside points may mark thousands
            values = [value.replace(",", ".") for value in values]
        vectors.append(numbers(values))
    typed = pd.DataFrame(rows, columns=["where", "fault", *labels], dtype=str)
    listing = with_vectors("embeddings", typed, vectors)
    if "duration" in labels:
        listing.table["duration"] *= columns.unit("duration")
    used = {*features, *labels.values()}
    listing.notes += columns.notes(used)
    if "path" in columns.roles:
        listing.notes.append(
            "The audio files were not used; ::features=none after the path reads them instead."
        )
    if len(used) < len(sheet.names) or not sheet.names[features[0]][-1].isdigit():
        listing.notes.append(f"The features were read as {features_option(sheet, features)}.")
    return listing


def _items(cell: str) -> list[str]:
    """The values of a list. Commas are decimal if spaces or semicolons alone part the values."""
    has_decimal_commas = re.search(r"\d[\s;]+[-+\d]", cell) and not re.search(r"\.|,\s", cell)
    return re.findall(r"[^\s;\[\]()]+" if has_decimal_commas else r"[^\s,;\[\]()]+", cell)
