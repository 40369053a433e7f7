"""The recordings that files, folders and manifests stand for. None needs a label, and copies all stay."""

import os
from pathlib import Path
from typing import NamedTuple

from voxspace.corpus.audio.clip import Clip
from voxspace.corpus.options import split_options
from voxspace.errors import InputError
from voxspace.systems.recordings import Audio, Recordings, listed

_LISTS = (".csv", ".tsv", ".scp", ".xlsx", ".xls", ".ods")  # the reader says how to save a spreadsheet


class Input(NamedTuple):
    """A recording and what it is called, or why there is none."""

    name: str
    audio: Audio | None
    error: str = ""


def inputs(audio: Recordings) -> list[Input]:
    """Every recording in the order given. Samples are named by their place in it."""
    found = []
    for number, item in enumerate(listed(audio)):
        if isinstance(item, str | os.PathLike):
            try:
                found += _under(os.fspath(item))
            except InputError as error:
                found.append(Input(os.fspath(item), None, str(error)))
        else:
            found.append(Input(_name(item) if isinstance(item, Clip) else str(number), item))
    return found


def _under(text: str) -> list[Input]:
    place, options = split_options(text)
    is_folder = os.path.isdir(place)
    if not is_folder and not options.values and not text.lower().endswith(_LISTS):
        return [Input(text, text)]

    from voxspace.corpus.readers.folders import find_audio
    from voxspace.corpus.readers.layouts import read_path
    from voxspace.corpus.recordings import attach_audio, make_clips

    path = Path(place)
    if not os.path.exists(path):
        raise InputError(f"{path}: no such file")
    is_plain_folder = is_folder and not options.values and not (path / "wav.scp").exists()
    if is_plain_folder and (files := find_audio(path)["path"].tolist()):
        return [Input(file, file) for file in files]
    listing = read_path(path, "language", options)
    options.check_used(listing.layout)
    if listing.problems:
        raise InputError("\n".join(listing.problems))
    if "path" not in listing.table or listing.vectors is not None or listing.sequences is not None:
        raise InputError(f"{path}: it lists no audio")
    attach_audio(listing, path.absolute())
    table = listing.table
    return [
        Input(_name(clip) if file else name, None, f"{where}: {fault}") if fault else Input(_name(clip), clip)
        for clip, name, file, where, fault in zip(
            make_clips(table), table["id"], table["path"], table["where"], table["fault"], strict=True
        )
    ]


def _name(clip: Clip) -> str:
    """The path, and which part of the file if not all, as in ``call.wav#t=1.5,4&channel=0``."""
    parts = []
    if clip.end is not None:
        parts.append(f"t={clip.start:.10g},{clip.end:.10g}")
    elif clip.start:
        parts.append(f"t={clip.start:.10g}")
    if clip.channel is not None:
        parts.append(f"channel={clip.channel}")
    return f"{clip.path}#{'&'.join(parts)}" if parts else str(clip.path)
