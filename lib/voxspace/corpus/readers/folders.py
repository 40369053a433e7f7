"""Audio labelled by the folders that hold it."""

import os
import re
import shlex
from collections import Counter
from pathlib import Path

import pandas as pd

from voxspace.corpus.audio.reading import inspect_audio
from voxspace.corpus.corpus import LABELS
from voxspace.corpus.listing import Listing, Task, some
from voxspace.corpus.readers.levels import infer_levels, stated_levels
from voxspace.errors import InputError, printable

_AUDIO = re.compile(
    r"\.(wave?|flac|mp[234]|og[ga]|opus|m4[ab]|aac|sph|nist|aif[fc]?|au|caf|w64|rf64|webm|wma|amr|3gpp?|3g2|mka|wv|ape"
    r"|ac3|spx|gsm)$",
    re.I,
)
_NOT_AUDIO = re.compile(
    r"\.(txt|md|[ct]sv|jsonl?|xml|html?|pdf|np[yz]|ark|scp|png|jpe?g|zip|gz|tar|py|ipynb|m3u8?|pls|(ff)?concat|sdp|mpd)$",
    re.I,
)
_TRIES = 20  # files with one unknown ending, before the rest are taken not to be audio either


def is_hidden(name: str) -> bool:
    """Tell what operating systems and archivers leave in folders."""
    return name.startswith(".") or name in ("__MACOSX", "$RECYCLE.BIN", "@eaDir")


def find_audio(root: Path) -> pd.DataFrame:
    """List the audio under `root`, as `find_files` does."""
    return audio_among(find_files(root))


def find_files(root: Path) -> pd.DataFrame:
    """List the files under `root` as `id` (relative) and `path`, with take 2 before take 10."""

    def unreadable(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror})")

    rows = []
    for folder, subfolders, names in os.walk(root, followlinks=True, onerror=unreadable):
        here = Path(folder)
        if here.is_symlink() and here.resolve() in [above.resolve() for above in here.parents]:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not is_hidden(name)]
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        rows += [
            (printable(prefix + name), os.path.join(folder, name)) for name in names if not is_hidden(name)
        ]
    rows.sort(key=lambda row: (re.sub(r"\d+", lambda n: n[0].zfill(12), row[0]), row[0]))
    return pd.DataFrame(rows, columns=["id", "path"], dtype=str)


def audio_among(files: pd.DataFrame) -> pd.DataFrame:
    """The files that are named as audio, and those of other names that decode."""
    failures: Counter[str] = Counter()
    decoded = set()

    def is_audio(path: str) -> bool:
        if _AUDIO.search(path):
            return True
        ending = os.path.splitext(path)[1].lower()
        given_up = failures[ending] >= _TRIES and ending not in decoded
        if given_up or _NOT_AUDIO.search(path) or not os.path.isfile(path):
            return False
        try:
            inspect_audio(Path(path))
        except InputError:
            failures[ending] += 1
            return False
        decoded.add(ending)
        return True

    return files[files["path"].map(is_audio).astype(bool)].reset_index(drop=True)


def read_folders(files: pd.DataFrame, root: Path, task: Task | None, stated: str | None) -> Listing:
    """Label the files of `find_audio` by their folders, whose levels may be `stated` as in ``language/day/speaker``."""
    folders = [tuple(name.split("/")[:-1]) for name in files["id"]]
    depths = pd.Series(map(len, folders))
    levels = stated_levels(stated) if stated else _unstated_levels(folders, root, task)
    pattern = "/".join(f"<{level}>" for level in levels)
    if depths.max() < len(levels):
        raise InputError(f"{root}: no audio lies as deep as {pattern}/. One file is {files['id'][0]}.")
    labels = pd.DataFrame([dict(zip(levels, parts, strict=False)) for parts in folders])
    listing = Listing("folders", files.join(labels.filter(LABELS)))
    listing.reject(depths < len(levels), f"not inside {pattern}/ folders like the other files")
    listing.notes.append(f"Folders were read as {pattern}.")
    pairs = listing.table.drop_duplicates(["language", "speaker"])
    recurring = pairs["speaker"][pairs["speaker"].duplicated() & (pairs["speaker"] != "")].unique()
    if len(recurring) and not stated:
        listing.notes.append(
            f"Each of {some(recurring, 3)} is taken as one speaker of several languages. If such folders are "
            "not people, say so after the path, as in ::levels=language/day."
        )
    if depths.max() > len(levels):
        listing.notes.append("The folders below those carry no label.")
    return listing


def _unstated_levels(folders: list[tuple[str, ...]], root: Path, task: Task | None) -> list[str]:
    depths = Counter(len(parts) for parts in folders if parts)
    depth = max(depths, key=lambda n: (depths[n], n), default=0)
    usual = sorted({parts for parts in folders if len(parts) == depth})
    levels, doubt = infer_levels(usual, task)
    if deeper := sorted({"/".join(parts) for parts in folders if len(parts) > depth}):
        doubt = f"some audio lies deeper than the rest ({some(deeper, 3)})"
    if doubt:
        examples = " / ".join(f"({some(dict.fromkeys(names), 3)})" for names in zip(*usual, strict=True))
        typed = shlex.quote(f"{root}::levels={'/'.join(levels)}")
        raise InputError(
            f"{root}: it is not clear what the folders stand for, since {doubt}. The levels hold {examples}.\n"
            f"Name them after the path, as in {typed} if that is right. The labels are "
            f"{', '.join(LABELS)}; any other name is a level that carries none."
        )
    if not {"language", "speaker"} & set(levels):
        raise InputError(
            f"{root}: the audio has no labels. Put it in <language>/<speaker>/ or "
            "<speaker>/<phrase>/ folders, or list it in a manifest"
        )
    return levels
