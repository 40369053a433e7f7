"""The open corpora: where they come from, what their file names mean, and their digests."""

import hashlib
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from voxspace.corpus.audio.inventory import file_digest, take_inventory
from voxspace.corpus.download import download
from voxspace.corpus.listing import Listing, some
from voxspace.corpus.options import Options
from voxspace.corpus.readers.common_voice import find_common_voice
from voxspace.corpus.readers.embeddings import numbers, with_vectors
from voxspace.corpus.readers.folders import find_audio
from voxspace.corpus.readers.text import numbered_lines
from voxspace.errors import InputError
from voxspace.resources import bundled
from voxspace.storage.cache import cache_dir

_GITHUB = "https://github.com"
_SESSIONS = "There are no session labels, and the channel helps: these are not cross-session error rates."


@dataclass(frozen=True)
class Recipe:
    """An open corpus.

    `pattern` matches its files' paths, and `labels` says where the labels are: in the pattern's groups, in Common
    Voice's tables, or in ``*.ivec`` files. With `renumbered`, the speakers' own ids are never shown.
    """

    name: str
    repository: str
    commit: str
    folder: str
    megabytes: int
    pattern: str
    credit: str
    note: str
    labels: Literal["paths", "tables", "ivec"] = "paths"
    renumbered: bool = False

    @property
    def digests(self) -> dict[str, str]:
        """The digest of each language or word, as `part_digests` gives them."""
        return json.loads(bundled("data", "digests.json").read_bytes())[self.name]

    @property
    def urls(self) -> list[str]:
        """The pinned commit's archive, or its single files where they are few."""
        base = f"{_GITHUB}/{self.repository}"
        if self.labels != "ivec":
            return [f"{base}/archive/{self.commit}.tar.gz"]
        return [f"{base}/raw/{self.commit}/{self.folder}/{part}.ivec" for part in self.digests]

    def listing(self, root: Path) -> Listing:
        """The items under `root`, unverified."""
        if self.labels == "ivec":
            listing = _read_ivec(self.name, root)
        elif self.labels == "tables":
            listing = _read_tables(self.name, root)
        else:
            files = find_audio(root)
            files = files[files["id"].str.fullmatch(self.pattern)]
            listing = Listing(self.name, files.join(files["id"].str.extract(self.pattern)))
        listing.notes.append(self.note)
        return listing

    def part_digests(self, root: Path, listing: Listing) -> dict[str, str]:
        """For each language or word, a digest of its files' names and contents."""
        if self.labels == "ivec":
            return {path.stem: file_digest(path) for path in sorted(root.glob("[!.]*.ivec"))}
        table, found = listing.table, take_inventory(listing.table["path"], root)
        lines = table["id"] + [" " + getattr(found[path], "content", "") for path in table["path"]]
        if self.labels == "tables":
            lines += " " + table["speaker"]
        parts = lines.groupby(table["language"] + table["phrase"])
        return {
            str(part): hashlib.sha256("\n".join(sorted(rows)).encode()).hexdigest() for part, rows in parts
        }

    def verified(self, root: Path) -> Listing:
        """The items under `root`, if each part that is there is exactly as published."""
        listing, expected = self.listing(root), self.digests
        found = self.part_digests(root, listing) if len(listing.table) else {}
        if (changed := [part for part in found if found[part] != expected.get(part)]) or not found:
            raise InputError(
                f"{root} is not {self.name} as published: {some(changed) or 'all of it'} has missing, added or "
                "changed files. Restore them, or give the folder's path to use it as your own data"
            )
        if len(found) < len(expected):
            listing.notes.append(f"A partial copy: {len(found)} of {len(expected)} parts ({some(found)}).")
        if self.renumbered:
            _renumber(listing.table)
        listing.origin, listing.credit = "open", self.credit
        return listing


def _renumber(table: pd.DataFrame) -> None:
    """Call the speakers 01, 02 and so on, in their items' names too."""
    numbers = {speaker: f"{n:02}" for n, speaker in enumerate(sorted(set(table["speaker"])), 1)}
    items = zip(table["id"], table["speaker"], strict=True)
    table["id"] = [name.replace(speaker, numbers[speaker]) for name, speaker in items]
    table["where"] = table["id"]
    table["speaker"] = table["speaker"].map(numbers)


def _read_tables(name: str, root: Path) -> Listing:
    release = find_common_voice(root, Options({}))
    return Listing(name, release.table if release else pd.DataFrame(columns=["id"]))


def _read_ivec(name: str, root: Path) -> Listing:
    rows, vectors = [], []
    for path in sorted(root.glob("[!.]*.ivec")):
        for where, line in numbered_lines(path):
            key, *values = line.split()
            recording, _, span = key.partition("__")
            start, end = numbers(span.partition("_")[::2])
            rows.append((where, key, path.stem, recording, str(round(end - start, 3))))
            vectors.append(numbers(values))
    typed = pd.DataFrame(rows, columns=["where", "id", "language", "recording", "duration"], dtype=str)
    return with_vectors(name, typed, vectors)


_RECIPES = (
    Recipe(
        "voxlingua-dev", "Picovoice/language-identification-benchmark",
        "2ee6493f7a0cf115bf573217f8e7025fae1406cc", "audio/voxlingua107", 496,
        r"(?P<language>[a-z]+)/(?P<recording>[\w-]{11})__U__S\d+---[\d.-]+\.wav",
        "The VoxLingua107 development set (Valk and Alumäe), checked by volunteers. Given as CC BY 4.0 in one "
        "place and CC BY-NC 4.0 in another; the videos' owners keep copyright.",
        "There are no speaker labels: splits and intervals group by video.",
    ),
    Recipe(
        "adi5", "qcri/dialectID", "3e38fb259a842c629643daf99a02073226527579", "data/dev.vardial2017", 6, "",
        "I-vectors of five Arabic dialects, from QCRI for VarDial 2017. The repository is MIT; no separate "
        "data licence was found.",
        "There are no speaker labels: splits and intervals group by recording.", labels="ivec",
    ),
    Recipe(
        "arabic-commands", "abdulkaderghandoura/arabic-speech-commands-dataset",
        "72f3438212ff6cf8fbe5ae8068361840646429bd", "dataset", 377,
        r"(?P<phrase>[a-z ]+)/(?P<speaker>\d{8})_NO_\d+\.wav",
        "Arabic Speech Commands, by Ghandoura, Hjabo and Al Dakkak (2021). CC BY 4.0.", _SESSIONS,
    ),
    Recipe(
        "fsdd", "Jakobovski/free-spoken-digit-dataset", "26eb9aaf76e81b692f806f9140c2d2777410d7a1",
        "recordings", 27, r"(?P<phrase>\d)_(?P<speaker>[a-z]+)_\d+\.wav",
        "The Free Spoken Digit Dataset. CC BY-SA 4.0.", _SESSIONS,
    ),
    Recipe(
        "common-voice-sample", "omnilingo/rsample-100-cv-corpus-6.1-2020-12-11",
        "6785f863fec9770151abfe50a5e3e3787fd20ba2", "", 215, r"[\w-]+/(?:validated\.tsv|clips/[\w-]+\.mp3)",
        "A sample of Mozilla Common Voice 6.1 and its contributors, kept by the OmniLingo project. CC0. Mozilla "
        "asks people not to re-host it or to identify its speakers.",
        "Each clip is one read sentence.", labels="tables",
    ),
    Recipe(
        "dspspeech", "zhongyuchen/DSPSpeech-20", "8165959c2567190524898e8187021c8ffb19b262", "speech_data", 891,
        r"(?P<speaker>\d{11})/\d{11}-(?P<phrase>\d\d)-\d\d\.wav",
        "DSPSpeech-20, recorded by the students of a 2019 course. MIT. The speakers are renumbered here.",
        _SESSIONS, renumbered=True,
    ),
)  # fmt: skip
OPEN = {recipe.name: recipe for recipe in _RECIPES}


def read_open(name: str) -> tuple[Path, Listing]:
    """Find an open corpus in ``$VOXSPACE_DATA`` or the cache, or else download it, and verify it."""
    recipe, data = OPEN[name], os.environ.get("VOXSPACE_DATA")
    root = Path(data or ".", name).expanduser().absolute()
    if not data or not root.is_dir():
        root = cache_dir().absolute() / "corpora" / name
    if not root.is_dir():
        print(
            f"Downloading {name}, about {recipe.megabytes} MB. {recipe.credit}", file=sys.stderr, flush=True
        )
        folder = f"{recipe.folder}/" if recipe.folder else ""
        try:
            download(recipe.urls, rf"[^/]+/{folder}({recipe.pattern})", root, recipe.verified)
        except InputError as error:
            raise InputError(
                f"Cannot get {name}: {error}. Copy the folder /{folder} of {_GITHUB}/{recipe.repository} "
                f"(commit {recipe.commit}) to {root}, or to $VOXSPACE_DATA/{name}."
            ) from None
    return root, recipe.verified(root)


def recognise(root: Path, files: pd.DataFrame) -> Listing | None:
    """Read a folder laid out as an open corpus by that one's recipe, so that it is grouped rightly."""
    for recipe in _RECIPES:
        named_so = recipe.labels == "paths" and files["id"].str.fullmatch(recipe.pattern).mean() > 0.9
        if named_so or (recipe.labels == "ivec" and any(root.glob("*.ivec"))):
            try:
                return recipe.verified(root)
            except InputError:
                listing = recipe.listing(root)
                if others := sorted(set(files["id"]) - set(listing.table["id"])):
                    listing.notes.append(f"Left out, named unlike the rest: {some(others)}.")
                return listing
    return None
