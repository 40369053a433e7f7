"""From a name or a path to a validated corpus."""

import difflib
import math
import os
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.copies import settle_copies, sources, stand_in_speakers
from voxspace.corpus.corpus import LABELS, Content, Corpus
from voxspace.corpus.labels import channel_notes, find_leaks, tidy_labels
from voxspace.corpus.listing import Listing, Task, some
from voxspace.corpus.options import Options, split_options
from voxspace.corpus.readers.bundled import BUNDLED
from voxspace.corpus.readers.layouts import read_path
from voxspace.corpus.readers.open_corpora import OPEN, read_open
from voxspace.corpus.recordings import attach_audio, make_clips
from voxspace.errors import InputError, or_skip, printable
from voxspace.limits import MAX_CLASS_ITEMS
from voxspace.resources import bundled

_SHOWN = 200


@dataclass(frozen=True)
class Examination:
    """The usable items, lines on the bad ones, and the problems that skipping cannot cure."""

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
        A name wins over a folder called the same; write ``./fsdd`` for the folder. Options follow the
        path, as in ``data::levels=language/day/speaker``.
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
    _attach_content(listing, root)
    table = listing.table
    known = bool(table["speaker"].any())
    table["source"] = sources(table)
    usable = table["fault"] == ""
    if not known:
        table["group"] = stand_in_speakers(table[usable])
    listed = table[usable]
    leaks = find_leaks(listed if known else listed.assign(speaker=listed["group"]), speakers_known=known)
    repeated = settle_copies(listing, takes=known and bool(table["phrase"].any()))
    bad_items = listing.faults()
    corpus = _assemble(printable(name), listing, repeated, bad_items)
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


def _attach_content(listing: Listing, root: Path) -> None:
    """Add the column `sound`, which is equal for copies, and what else is known of audio."""
    table = listing.table
    arrays = listing.sequences if listing.vectors is None else listing.vectors
    if arrays is not None:
        # Adding zero makes one number of 0.0 and -0.0.
        table["sound"] = [hash((np.asarray(x, float) + 0.0).tobytes()) for x in arrays]
        table[["start", "end", "channel"]] = np.nan
        return
    table["span"] = list(map(_span, table["start"], table["end"], strict=True))
    attach_audio(listing, root)


def _span(start: float, end: float) -> str:
    if math.isnan(end):
        return "" if math.isnan(start) else f" (from {start:.10g} s)"
    return f" ({0 if math.isnan(start) else start:.10g} to {end:.10g} s)"


def _assemble(name: str, listing: Listing, repeated: pd.Series, bad_items: list[str]) -> Corpus:
    """Make a corpus of the good rows."""
    bad = listing.table["fault"] != ""
    good = (~bad & ~repeated).to_numpy()
    table = listing.table[good].reset_index(drop=True)
    columns = ["id", *LABELS, "repetition", "duration"]
    notes = list(listing.notes)
    content: Content
    if listing.vectors is not None:
        content, items = "vectors", listing.vectors if good.all() else listing.vectors[good]
    elif listing.sequences is not None:
        content, items = "sequences", list(compress(listing.sequences, good))
    else:
        content, items = "audio", make_clips(table)
        columns += ["path", "rate", "channels", "codec", "sound"]
    known = "group" not in table
    if not known:
        table["speaker"] = table["group"]
    if not known and not table["recording"].any():
        notes.append(
            "Speakers are unknown, so one speaker may be in both training and test data, and "
            "results may look better than they are."
        )
    table["repetition"] = table.groupby(["speaker", "phrase"]).cumcount() + 1
    notes += channel_notes(table)
    if bad_items:
        notes.append(f"Bad items skipped ({bad.sum():,}): {some(bad_items, _SHOWN)}.")
    return Corpus(
        name, listing.origin, listing.layout, content, table[columns], items,
        known, listing.credit, tuple(map(printable, notes)),
    )  # fmt: skip
