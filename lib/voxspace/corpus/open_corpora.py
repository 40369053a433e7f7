"""The four open corpora: where they come from, and what their file names mean."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.folders import find_audio
from voxspace.corpus.listing import Listing
from voxspace.corpus.text import numbered_lines


def read_open(name):
    root = Path(os.environ["VOXSPACE_DATA"]).absolute() / name
    if name == "adi5":
        rows = [
            (p.stem, *line.split(None, 1))
            for p in sorted(root.glob("*.ivec"))
            for _, line in numbered_lines(p)
        ]
        table = pd.DataFrame([r[:2] for r in rows], columns=["language", "id"])
        parts = table["id"].str.extract(r"(.+)__([\d.]+)_([\d.]+)")
        table["recording"] = parts[0]
        table["duration"] = parts[2].astype(float) - parts[1].astype(float)
        return root, Listing(name, table, np.loadtxt([r[2] for r in rows]), origin="open")
    files = find_audio(root)
    return root, Listing(name, files.join(files["id"].str.extract(OPEN[name])), origin="open")


OPEN = {
    "adi5": "",
    "voxlingua-dev": r"(?P<language>[^/]+)/(?P<recording>[^/]{11})__U__S\d+---[\d.-]+\.wav",
    "arabic-commands": r"(?P<phrase>[^/]+)/(?P<speaker>\d{8})_NO_\d+\.wav",
    "fsdd": r"(?P<phrase>\d)_(?P<speaker>[a-z]+)_\d+\.wav",
}
