"""The file of the NIST 2015 i-vector challenge."""

from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.listing import Listing
from voxspace.corpus.readers.embeddings import numbers, with_vectors
from voxspace.corpus.readers.text import numbered_lines


def read_nist(path: Path) -> Listing:
    """Read id, duration, language and the numbers by position, whatever the header calls them."""
    rows: list[tuple[str, ...]] = []
    notes: list[str] = []
    vectors = []
    headed = False
    n_out_of_set = 0
    for where, line in numbered_lines(path, notes):
        delimiter = next((mark for mark in "\t;" if mark in line), ",")
        cells = [cell.strip() for cell in line.replace('"', "").split(delimiter, 3)] + [""] * 3
        if not rows and not headed and np.isnan(numbers([cells[1].replace(",", ".")])).all():
            headed = cells[0].lower() == "ivectorid" or len(cells[3]) > 400  # else a title
        elif cells[2] == "out_of_set":
            n_out_of_set += 1
        else:
            rows.append((where, cells[0], cells[1], cells[2].strip("-")))
            vectors.append(numbers(cells[3].replace(delimiter, " ").replace(",", ".").split()))
    typed = pd.DataFrame(rows, columns=["where", "id", "duration", "language"], dtype=str)
    listing = with_vectors("nist", typed, vectors)
    listing.origin, listing.credit = "original", "NIST 2015 Language Recognition i-Vector Challenge."
    if n_out_of_set:
        notes.append(f"Rows labelled out_of_set were not used ({n_out_of_set:,}).")
    listing.notes += notes
    return listing
