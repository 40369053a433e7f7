"""Kaldi data directories, of audio, vectors or frames."""

import os
import re
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.listing import Listing
from voxspace.corpus.readers.ark import mapped, read_ark, read_array
from voxspace.corpus.readers.embeddings import with_vectors
from voxspace.corpus.readers.frames import with_frames
from voxspace.corpus.readers.manifest import read_times
from voxspace.corpus.readers.pipes import parse_entry
from voxspace.corpus.readers.text import numbered_lines
from voxspace.errors import InputError

# Where an array lies, and perhaps which of its rows are meant, both ends included.
_PLACE = re.compile(
    r"(?P<archive>.+):(?P<offset>[0-9]{1,15})(\[(?P<first>[0-9]{1,9}):(?P<last>[0-9]{1,9})\])?"
)


def read_kaldi_audio(folder: Path) -> Listing:
    """List ``wav.scp``, cut by ``segments`` if there are any."""
    problems: list[str] = []
    recordings: dict[str, dict] = {}
    for key, (where, entry) in _mapping(folder / "wav.scp", problems).items():
        try:
            name, channel = parse_entry(entry)
            recordings[key] = {"where": where, "path": _locate(name, folder), "channel": channel}
        except InputError as error:
            recordings[key] = {"where": where, "path": "", "fault": str(error)}
    rows = [{"id": key, **recording} for key, recording in recordings.items()]
    if segmented := (folder / "segments").is_file():
        rows = []
        for key, (where, text) in _mapping(folder / "segments", problems).items():
            recording, start, end = [*text.split(), "?", "?", "?"][:3]
            found = recordings.get(recording, {"path": "", "fault": f"wav.scp has no recording {recording}"})
            span = {"start": start, "end": "" if re.fullmatch(r"-1(\.0*)?", end) else end}
            rows.append(
                {"id": key, "where": where, **found, **span} | ({} if "fault" in found else {"where": where})
            )
            rows[-1]["recording"] = recording
    typed = with_kaldi_labels(pd.DataFrame(rows, columns=None if rows else ["id", "path"]), folder, problems)
    listing = Listing(
        "kaldi", typed.drop(columns=["start", "end", "duration"], errors="ignore"), problems=problems
    )
    for name in ("start", "end") if segmented else ():
        read_times(listing, typed, name)
    return listing


def read_kaldi_arrays(files: list[Path]) -> Listing:
    """List the vectors or frames of ``.scp`` or ``.ark`` files, labelled by the tables beside them."""
    problems: list[str] = []
    entries: list[tuple[str, str, np.ndarray]] = []
    for path in files:
        if path.suffix.lower() == ".scp":
            entries += _read_script(path, problems)
        else:
            with mapped(path) as data:
                entries += [(f"{path}, key {key}", key, vector) for key, vector in read_ark(data)]
    typed = pd.DataFrame([entry[:2] for entry in entries], columns=["where", "id"], dtype=str)
    typed = with_kaldi_labels(typed, files[0].parent, problems)
    arrays = [array for _, _, array in entries]
    if any(array.ndim == 2 and len(array) > 1 for array in arrays):
        listing = with_frames("kaldi", typed, arrays)
    else:  # some tools write an embedding as a matrix of one row
        listing = with_vectors("kaldi", typed, [array.ravel() for array in arrays])
    listing.problems += problems
    return listing


def _read_script(path: Path, problems: list[str]) -> list[tuple[str, str, np.ndarray]]:
    entries = []
    with ExitStack() as stack:
        opened = cache(lambda name: stack.enter_context(mapped(Path(_locate(name, path.parent)))))
        for key, (where, entry) in _mapping(path, problems).items():
            try:
                if not (match := _PLACE.fullmatch(entry)):
                    raise InputError("expected archive:offset; commands are never run")
                array, _ = read_array(opened(match["archive"]), int(match["offset"]))
                if match["first"]:
                    array = array[int(match["first"]) : int(match["last"]) + 1]
                entries.append((where, key, array))
            except InputError as error:
                problems.append(f"{where}: {error}")
    return entries


def _mapping(path: Path, problems: list[str]) -> dict[str, tuple[str, str]]:
    """Each key's line and value."""
    found: dict[str, tuple[str, str]] = {}
    for where, line in numbered_lines(path):
        key, value = [*line.split(None, 1), ""][:2]
        if found.setdefault(key, (where, value))[1] != value:
            problems.append(f"{where}: {key} has another value at {found[key][0]}")
    return found


def with_kaldi_labels(table: pd.DataFrame, folder: Path, problems: list[str]) -> pd.DataFrame:
    """Add what ``utt2spk`` and the other tables of a folder say of each id."""
    files = {"speaker": "utt2spk", "language": "utt2lang", "duration": "utt2dur"}
    if not (folder / "utt2lang").is_file():
        files["phrase"] = "text"
    for column, name in files.items():
        if (folder / name).is_file():
            values = _mapping(folder / name, problems)
            table[column] = pd.Series([values.get(key, ("", ""))[1] for key in table["id"]], dtype=str)
    if "speaker" in table and table["speaker"].equals(table["id"]):  # Kaldi's way to say "unknown"
        del table["speaker"]
    return table


def _locate(name: str, folder: Path) -> str:
    """Kaldi's paths start from the recipe's root: some folder above this one, or the working one."""
    name = os.path.expanduser(name.replace("\\", "/"))
    places = [os.path.join(base, name) for base in (folder, *folder.parents, Path.cwd())]
    if name.endswith(".ark"):  # archives usually move with their index
        places.append(os.path.join(folder, os.path.basename(name)))
    return next(filter(os.path.isfile, places), places[0])
