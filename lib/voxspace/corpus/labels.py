"""Checks on the labels of a listing: spelling, given splits and what the channel gives away."""

import unicodedata
from itertools import islice

import pandas as pd

from voxspace.corpus.listing import MOST_NAMED, Listing, some

_FEW = 5

SPLITS = {
    **dict.fromkeys(["train", "training", "enrol", "enroll", "enrolment", "enrollment"], "train"),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation"], "test"),
}


def tidy_labels(listing: Listing) -> None:
    """Trim the labels, and object to those that are missing or differ only in case."""
    table = listing.table
    for column in ("language", "speaker", "phrase", "split"):
        tidy = {
            label: unicodedata.normalize("NFC", " ".join(label.split())) for label in table[column].unique()
        }
        table[column] = table[column].map(tidy)
        blank = table[column] == ""
        if column != "phrase" and not blank.all():
            listing.reject(blank & (table["fault"] == ""), f"no {column}, unlike other items")
    for column in ("language", "speaker", "phrase"):
        first = table.drop_duplicates(column)
        folded = first[column].str.casefold()
        if column == "speaker":
            # Random identifiers may differ in case alone; names do not.
            first = first[first[column].str.len() <= 40]
        for _, alike in first[folded.duplicated(keep=False)[first.index]].groupby(folded):
            places = some(f"{row[column]!r} ({row['where']})" for _, row in alike.iterrows())
            listing.problems.append(
                f"the {column} labels {places} differ only in case; spell them alike if they are "
                "the same, or rename one"
            )
    split = table["split"].str.lower().map({"": "", **SPLITS})
    listing.reject(split.isna(), "the split '" + table["split"] + "' is not train, dev or test")
    table["split"] = split.fillna("")


def find_leaks(table: pd.DataFrame, *, speakers_known: bool) -> list[str]:
    """Name the speakers and recordings that lie on both sides of a given split.

    Without languages, the splits are sessions of a speaker task and may share speakers.
    """
    units = {"source": "one recording is"}
    if table["language"].any():
        units["speaker"] = "speaker {!r} is" if speakers_known else "recording {!r} is"
    problems = []
    for column, subject in units.items():
        first = table[table["split"] != ""].drop_duplicates([column, "split"])
        divided = first[first.duplicated(column, keep=False)]
        names = divided.drop_duplicates(column)["speaker" if column == "speaker" else "id"]
        for name, rows in islice(divided.groupby(column, sort=False), _FEW):
            what = rows["path" if "path" in rows else "id"]
            places = " and ".join(
                f"{split} ({where}{'' if where == item else f', {item}'})"
                for split, where, item in zip(rows["split"], rows["where"], what, strict=True)
            )
            problems.append(f"{subject.format(name)} in {places}; keep it in one split")
        if len(names) > _FEW:
            problems[-1] += f". Likewise {some(names.iloc[_FEW:], MOST_NAMED)} ({len(names):,} in all)"
        if problems and not speakers_known:
            break
    return problems


def channel_notes(table: pd.DataFrame) -> list[str]:
    """Warn where the sample rate or the codec predicts the label better than a constant guess."""
    label = "language" if table["language"].nunique() > 1 else "speaker"
    notes = []
    for column, name in (("rate", "sample rate"), ("codec", "codec")):
        if column not in table or table[column].nunique() < 2 or table[label].nunique() < 2:
            continue
        counts = pd.crosstab(table[column], table[label])
        shares = counts / counts.sum()
        # The most by which two labels differ in how often they have one rate or codec.
        gap = shares.max(axis="columns") - shares.min(axis="columns")
        if gap.max() >= 0.5 and counts.sum().median() > 1:
            value = gap.idxmax()
            row = shares.loc[value]
            notes.append(
                f"Warning: the {name} predicts the {label}: {value} holds for {row.max():.0%} of "
                f"{row.idxmax()} but {row.min():.0%} of {row.idxmin()}. A system may learn the "
                "recording channel, and look better than it is."
            )
    return notes
