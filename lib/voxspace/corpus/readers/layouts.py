"""Tell which kind of corpus a path holds, and hand it to that kind's reader."""

from pathlib import Path
from typing import NoReturn

from voxspace.corpus.listing import Listing, Task, some
from voxspace.corpus.options import Options
from voxspace.corpus.readers.common_voice import find_common_voice
from voxspace.corpus.readers.folders import audio_among, find_files, is_hidden, read_folders
from voxspace.corpus.readers.kaldi import read_kaldi_arrays, read_kaldi_audio
from voxspace.corpus.readers.nist import read_nist
from voxspace.corpus.readers.npz import read_npz
from voxspace.corpus.readers.ogi import read_ogi
from voxspace.corpus.readers.open_corpora import recognise
from voxspace.corpus.readers.tables import read_table
from voxspace.corpus.readers.unused import note_unused, rival_table
from voxspace.errors import InputError

_NOT_VECTORS = ("wav.", "feats.", "vad.", "cmvn.", "spk_")


def read_path(path: Path, task: Task | None, options: Options) -> Listing:
    """List the corpus at `path`."""
    if path.is_dir() and (levels := options.take("levels")):
        return _read_tree(path, task, levels) or _refuse_empty(path, [])
    if release := find_common_voice(path, options):
        return release
    return _read_folder(path, task, options) if path.is_dir() else _read_file(path, options)


def _read_file(path: Path, options: Options) -> Listing:
    name = path.name.lower()
    if name == "wav.scp":
        return read_kaldi_audio(path.parent)
    if name.endswith((".scp", ".ark")):
        return read_kaldi_arrays([path])
    if name.endswith(".npz"):
        return read_npz(path)
    if name.startswith("ivec15_lre"):
        return read_nist(path)
    return read_table(path, options)


def _read_folder(root: Path, task: Task | None, options: Options) -> Listing:
    def matching(*patterns: str) -> list[Path]:
        return [
            path for pattern in patterns for path in sorted(root.glob(pattern)) if not is_hidden(path.name)
        ]

    for path in matching("wav.scp", "manifest.[ct]sv", "ivec15_lre_train_ivectors.tsv"):
        listing = _read_file(path, options)
        _note_others(listing, path)
        return listing
    patterns = ["[ix]vector.scp"] if matching("feats.scp") else ["[ix]vector.scp", "*.scp", "*.ark"]
    for pattern in patterns:
        if vectors := [path for path in matching(pattern) if not path.name.startswith(_NOT_VECTORS)]:
            listing = read_kaldi_arrays(vectors)
            _note_others(listing, vectors[0])
            return listing
    if tree := _read_tree(root, task, None):
        return tree
    for path in matching("feats.scp", "feats.ark"):
        return read_kaldi_arrays([path])
    tables = matching("*.[ct]sv", "*.npz")
    if len(tables) != 1:
        _refuse_empty(root, tables)
    listing = _read_file(tables[0], options)
    _note_others(listing, tables[0])
    return listing


def _read_tree(root: Path, task: Task | None, levels: str | None) -> Listing | None:
    """List a folder whose files are labelled by where they lie, if it is one."""
    files = find_files(root)
    audio = audio_among(files)
    if not levels and (known := recognise(root, audio)):
        note_unused(known, files[~files["id"].isin(audio["id"]) & ~files["id"].str.endswith(".ivec")])
        return known
    if audio.empty:
        return None
    listing = None if levels else read_ogi(audio)
    if listing is None:
        try:
            listing = read_folders(audio, root, task, levels)
        except InputError as error:
            tables = files["path"][files["id"].str.lower().str.endswith((".csv", ".tsv", "wav.scp"))]
            if levels or tables.empty:
                raise
            raise InputError(
                f"{error}\nIf a table lists the audio, give its path instead: {some(tables, 5)}"
            ) from None
        if not levels and (table := rival_table(listing, files)):
            raise InputError(
                f"{table} lists the audio of {root}, and says more of it than the folders do. Give the table's "
                "path to use it, or name the folders' levels after their path, as in ::levels=language/speaker."
            )
    note_unused(listing, files)
    return listing


def _note_others(listing: Listing, read: Path) -> None:
    """Name what lies beside the list that was read, except the other files of a Kaldi directory."""
    try:
        files = find_files(read.parent)
    except InputError as error:
        listing.notes.append(f"Unused files could not be listed: {error}.")
        return
    others = files["id"] != read.name
    if read.suffix in (".scp", ".ark"):
        others &= files["id"].str.contains(".", regex=False)
    if read.suffix in (".scp", ".ark") and read.name != "wav.scp":
        others &= ~files["id"].str.endswith((".scp", ".ark"))
    note_unused(listing, files[others])


def _refuse_empty(root: Path, tables: list[Path]) -> NoReturn:
    advice = f"; name one of {some(path.name for path in tables)}" if tables else ", manifest or embeddings"
    raise InputError(f"{root}: it holds no audio{advice}")
