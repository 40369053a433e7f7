"""Kaldi data directories, of audio, vectors or frames."""

import os
import re
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.audio.inventory import Entry, take_inventory
from voxspace.corpus.listing import Listing, some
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
_SIDES = {"A": 0, "B": 1, "1": 0, "2": 1}


@dataclass
class Directory:
    """The tables of a Kaldi directory, with what was wrong in them and which were read."""

    folder: Path
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=set)

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def mapping(self, name: str) -> dict[str, tuple[str, str]]:
        """Each key's line and value."""
        self.used.add(name)
        found: dict[str, tuple[str, str]] = {}
        for where, line in numbered_lines(self.folder / name, self.notes):
            key, value = [*line.split(None, 1), ""][:2]
            if found.setdefault(key, (where, value))[1] != value:
                self.problems.append(f"{where}: {key} has another value at {found[key][0]}")
        return found

    def label(self, table: pd.DataFrame, *, durations: bool = True) -> pd.DataFrame:
        """Add what ``utt2spk`` and the other tables say of each id."""
        files = {"speaker": "utt2spk" if self.has("utt2spk") else "spk2utt", "language": "utt2lang"}
        files["split"] = "utt2split"
        if durations:
            files["duration"] = "utt2dur"
        if not self.has("utt2lang"):
            files["phrase"] = "text"
        for column, name in files.items():
            if not self.has(name):
                continue
            values = {key: value for key, (_, value) in self.mapping(name).items()}
            if name == "spk2utt":
                values = {key: speaker for speaker, keys in values.items() for key in keys.split()}
            table[column] = pd.Series([values.get(key, "") for key in table["id"]], dtype=str)
            if extra := sorted(values.keys() - set(table["id"])):
                self.notes.append(f"Ids in {name} with no audio or features ({len(extra):,}): {some(extra)}.")
        if "speaker" in table and table["speaker"].equals(table["id"]):  # Kaldi's way to say "unknown"
            del table["speaker"]
        return table

    def report(self, listing: Listing) -> Listing:
        """Add the problems and notes to a listing, and name the files that it does not draw on."""
        paths = set(listing.table["path"]) if "path" in listing.table else set()
        files = [path for path in sorted(self.folder.iterdir()) if path.is_file() and str(path) not in paths]
        unused = [path.name for path in files if path.name not in self.used and path.name[0] != "."]
        listing.problems += self.problems
        listing.notes += self.notes
        if unused:
            listing.notes.append(f"Files not used: {some(unused, 30)}.")
        return listing


def read_kaldi_audio(folder: Path) -> Listing:
    """List ``wav.scp``, cut by ``segments`` if there are any."""
    directory = Directory(folder)
    recordings = _recordings(directory)
    if directory.has("segments"):
        segments = directory.mapping("segments")
        rows = [{"id": key, **_segment(where, text, recordings)} for key, (where, text) in segments.items()]
        if uncut := sorted(recordings.keys() - {row["recording"] for row in rows}):
            directory.notes.append(f"Recordings with no segment, not used ({len(uncut):,}): {some(uncut)}.")
    else:
        rows = [{"id": key, **recording} for key, recording in recordings.items()]
    if directory.has("reco2file_and_channel"):
        _pick_sides(rows, directory)
    typed = directory.label(pd.DataFrame(rows, columns=None if rows else ["id", "path"]), durations=False)
    listing = Listing("kaldi", typed.drop(columns=["start", "end", "mono"], errors="ignore"))
    for name in ("start", "end"):
        read_times(listing, typed, name)
    return directory.report(listing)


def _recordings(directory: Directory) -> dict[str, dict]:
    recordings: dict[str, dict] = {}
    resampled = False
    for key, (where, entry) in directory.mapping("wav.scp").items():
        try:
            source = parse_entry(entry)
        except InputError as error:
            recordings[key] = {"where": where, "path": "", "fault": str(error)}
            continue
        path = _locate(source.path, directory.folder)
        recordings[key] = {"where": where, "path": path, "channel": source.channel, "mono": source.mono}
        resampled = resampled or source.resampled
    if resampled:
        directory.notes.append("The resampling in wav.scp was not used: each file is read from its own rate.")
    return recordings


def _segment(where: str, text: str, recordings: dict[str, dict]) -> dict:
    """The row for a line of ``segments``: a recording, start, end and perhaps a channel counted from 0."""
    fields = text.split()
    name, start, end = [*fields, "?", "?", "?"][:3]
    missing = {"where": where, "path": "", "fault": f"wav.scp has no recording {name}"}
    row = {**recordings.get(name, missing), "recording": name, "start": start}
    row["end"] = "" if re.fullmatch(r"-1(\.0*)?", end) else end
    if "fault" in row:
        return row
    row["where"] = where
    channel = " ".join(fields[3:])
    if not re.fullmatch("[0-9]{0,3}", channel):
        row["fault"] = f"after the end comes only a channel, counted from 0, not '{channel}'"
    elif channel and not row["mono"]:
        row.update(channel=int(channel), mono=True)
    elif channel and int(channel) > 0:
        row["fault"] = f"no channel {channel}: the command in wav.scp leaves only channel 0"
    return row


def _pick_sides(rows: list[dict], directory: Directory) -> None:
    """Take the side of a call from ``reco2file_and_channel``, where nothing else picks one of its channels."""
    unpicked = [row for row in rows if row["path"] and not row["mono"]]
    if not unpicked:
        return
    files = take_inventory((row["path"] for row in unpicked), directory.folder)
    stereo = {path for path, entry in files.items() if isinstance(entry, Entry) and entry.info.channels > 1}
    calls = [row for row in unpicked if row["path"] in stereo]
    sides = directory.mapping("reco2file_and_channel") if calls else {}
    for row in calls:
        _, text = sides.get(row.get("recording") or row["id"], ("", ""))
        row["channel"] = _SIDES.get("".join(text.split()[1:]).upper())
        if row["channel"] is None:
            row["fault"] = "reco2file_and_channel does not give its side as A, B, 1 or 2"


def read_kaldi_arrays(files: list[Path]) -> Listing:
    """List the vectors or frames of ``.scp`` or ``.ark`` files, labelled by the tables beside them."""
    directory = Directory(files[0].parent, used={path.name for path in files})
    entries: list[tuple[str, str, np.ndarray]] = []
    for path in files:
        if path.suffix.lower() == ".scp":
            entries += _read_script(path, directory)
        else:
            with mapped(path) as data:
                entries += [(f"{path}, key {key}", key, vector) for key, vector in read_ark(data)]
    typed = pd.DataFrame([entry[:2] for entry in entries], columns=["where", "id"], dtype=str)
    typed = directory.label(typed)
    arrays = [array for _, _, array in entries]
    if any(array.ndim == 2 and len(array) > 1 for array in arrays):
        listing = with_frames("kaldi", typed, arrays)
    else:  # some tools write an embedding as a matrix of one row
        listing = with_vectors("kaldi", typed, [array.ravel() for array in arrays])
    return directory.report(listing)


def _read_script(path: Path, directory: Directory) -> list[tuple[str, str, np.ndarray]]:
    entries = []
    with ExitStack() as stack:
        opened = cache(lambda name: stack.enter_context(mapped(Path(_locate(name, path.parent)))))
        for key, (where, entry) in directory.mapping(path.name).items():
            try:
                if not (match := _PLACE.fullmatch(entry)):
                    raise InputError("expected archive:offset; commands are never run")
                array, _ = read_array(opened(match["archive"]), int(match["offset"]))
                if match["first"]:
                    array = array[int(match["first"]) : int(match["last"]) + 1]
                entries.append((where, key, array))
                directory.used.add(os.path.basename(match["archive"]))
            except InputError as error:
                directory.problems.append(f"{where}: {error}")
    return entries


def _locate(name: str, folder: Path) -> str:
    """Kaldi's paths start from the recipe's root: some folder above this one, or the working one."""
    name = os.path.expanduser(name.replace("\\", "/"))
    places = [os.path.join(base, name) for base in (folder, *folder.parents, Path.cwd())]
    if name.endswith(".ark"):  # archives usually move with their index
        places.append(os.path.join(folder, os.path.basename(name)))
    return next(filter(os.path.isfile, places), places[0])
