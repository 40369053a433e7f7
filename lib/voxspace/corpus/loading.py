"""From a name or a path to a validated corpus."""

import difflib
import os
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import pandas as pd

from voxspace.corpus.corpus import LABELS, Content, Corpus
from voxspace.corpus.labels import channel_notes, find_leaks, tidy_labels
from voxspace.corpus.listing import Listing, Task, some
from voxspace.corpus.options import Options, split_options
from voxspace.corpus.readers.bundled import BUNDLED
from voxspace.corpus.readers.layouts import read_path
from voxspace.corpus.readers.open_corpora import OPEN, read_open
from voxspace.corpus.recordings import attach_audio, make_clips
from voxspace.errors import InputError, or_skip
from voxspace.limits import MAX_CLASS_ITEMS
from voxspace.resources import bundled

_SHOWN = 200


@dataclass(frozen=True)
class Examination:
    """The usable items, a line for each bad one, and the problems that skipping cannot cure."""

    corpus: Corpus
    bad_items: list[str]
    problems: list[str]


def load_corpus(
    name_or_path: str | os.PathLike[str], *, skip_bad: bool = False, task: Task | None = None
) -> Corpus:
    """Load and check a bundled corpus, an open one, or your own.

    Parameters
    ----------
    name_or_path : str or path-like
        A corpus name, or the path of a folder, manifest, Kaldi directory or embeddings file.
        A name wins over a folder called the same; write ``./fsdd`` for the folder.
    skip_bad : bool
        Leave out unusable items, and list them in the corpus's notes.
    task : {"language", "speaker"}, optional
        Whether folders mean ``<language>/<speaker>`` or ``<speaker>/<phrase>``. By default
        their names decide. The corpus's notes say how they were read.

    Raises
    ------
    InputError
        Naming every problem, with its file and line.

    Examples
    --------
    >>> len(load_corpus("japanese-vowels"))
    640
    """
    found = examine(name_or_path, task)
    problems = found.problems + ([] if skip_bad and len(found.corpus) else found.bad_items)
    if not problems:
        return found.corpus
    lines = [f"{found.corpus.name} has {len(problems):,} problem{'s' * (len(problems) > 1)}:"]
    lines += [f"  {problem}" for problem in problems[:_SHOWN]]
    if len(problems) > _SHOWN:
        lines.append(f"  and {len(problems) - _SHOWN:,} more, which `voxspace check` lists")
    if found.bad_items and len(found.corpus) and not skip_bad:
        lines.append(f"Mend the bad items{or_skip()}.")
    raise InputError("\n".join(lines))


def training_part(corpus: Corpus | str | os.PathLike[str], task: Task, skip_bad: bool) -> Corpus:
    """A corpus, loaded if need be, without the items that it marks as test.

    A corpus that is marked wholly as test is used whole, since nothing else in it could be meant.
    """
    if not isinstance(corpus, Corpus | str | os.PathLike):
        raise InputError(
            "Training takes a corpus, its name or its path. List files and labels in a manifest."
        )
    whole = corpus if isinstance(corpus, Corpus) else load_corpus(corpus, skip_bad=skip_bad, task=task)
    held = (whole.table["split"] == "test").to_numpy()
    if held.all() or not held.any():
        return whole
    return replace(whole.select(~held), notes=(*whole.notes, f"{held.sum():,} test items were left out."))


def examine(name_or_path: str | os.PathLike[str], task: Task | None = None) -> Examination:
    """Read a corpus and gather everything that is wrong with it."""
    place, options = split_options(name_or_path)
    name, root, listing = _read(place, task, options)
    options.check_used(listing.layout)
    if listing.table.empty:
        raise InputError("\n".join(listing.problems) or f"{root}: it lists no items")
    listing.check_vectors()
    tidy_labels(listing)
    _check_class_sizes(listing.table)
    if "path" in listing.table:
        attach_audio(listing, root)
    table = listing.table
    bad = table[table["fault"] != ""]
    bad_items = (bad["where"] + ": " + bad["fault"]).tolist()
    corpus, table = _assemble(name, listing, bad_items)
    leaks = find_leaks(table, speakers_known=corpus.speakers_known)
    return Examination(corpus, bad_items, listing.problems + leaks)


def is_corpus_name(text: str) -> bool:
    """Whether a bundled or an open corpus is called so."""
    return text in BUNDLED or text in OPEN


def _read(
    name_or_path: str | os.PathLike[str], task: Task | None, options: Options
) -> tuple[str, Path, Listing]:
    if isinstance(name_or_path, str) and name_or_path in BUNDLED:
        return name_or_path, bundled("data", "demo") / name_or_path, BUNDLED[name_or_path]()
    if isinstance(name_or_path, str) and name_or_path in OPEN:
        return name_or_path, *read_open(name_or_path)
    path = Path(os.path.abspath(os.path.expanduser(name_or_path)))
    if not os.fspath(name_or_path) or not os.path.exists(path):
        names = [*BUNDLED, *OPEN]
        close = difflib.get_close_matches(str(name_or_path), names, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The names are {', '.join(names)}."
        place = "" if str(path) == os.fspath(name_or_path) else f" (looked for {path})"
        raise InputError(f"no corpus, file or folder is called '{name_or_path}'{place}. {hint}")
    return path.name, path, read_path(path, task, options)


def _check_class_sizes(table: pd.DataFrame) -> None:
    sizes = table["language" if table["language"].any() else "speaker"].value_counts()
    if sizes.max() > MAX_CLASS_ITEMS:
        raise InputError(
            f"'{sizes.idxmax()}' has {sizes.max():,} items, past the limit of "
            f"{MAX_CLASS_ITEMS:,} in one class; list a sample of them"
        )


def _assemble(name: str, listing: Listing, bad_items: list[str]) -> tuple[Corpus, pd.DataFrame]:
    """Make a corpus of the good rows; also return those rows with the columns the checks need."""
    good = (listing.table["fault"] == "").to_numpy()
    table = listing.table[good].reset_index(drop=True)
    columns = ["id", *LABELS, "repetition", "duration"]
    notes = list(listing.notes)
    content: Content
    if listing.vectors is not None:
        content, items = "vectors", listing.vectors if good.all() else listing.vectors[good]
        table["source"] = pd.factorize(pd.Series([hash(row.tobytes()) for row in items]))[0]
    elif listing.sequences is not None:
        content, items = "sequences", list(compress(listing.sequences, good))
        table["source"] = pd.factorize(pd.Series([hash(x.tobytes()) for x in items]))[0]
    else:
        content, items = "audio", make_clips(table)
        table["source"] = table["content"] + table["channel"].map(str).astype(str)
        columns += ["path", "rate", "channels", "codec"]
    known = bool(table["speaker"].any())
    if not known and table["recording"].any():
        table["speaker"] = table["recording"]
    elif not known:
        table["speaker"] = table.groupby("source")["id"].transform("first")
        notes.append(
            "Speakers are unknown, so one speaker may be in both training and test data, and "
            "results may look better than they are."
        )
    table["repetition"] = table.groupby(["speaker", "phrase"]).cumcount() + 1
    notes += channel_notes(table)
    if bad_items:
        notes.append(f"Bad items skipped ({len(bad_items):,}): {some(bad_items, _SHOWN)}.")
    corpus = Corpus(
        name, listing.origin, listing.layout, content, table[columns], items,
        known, listing.credit, tuple(notes),
    )  # fmt: skip
    return corpus, table
