"""Tell which kind of corpus a path holds, and hand it to that kind's reader."""

from pathlib import Path

from voxspace.corpus.listing import Listing, Task, some
from voxspace.corpus.options import Options
from voxspace.corpus.readers.common_voice import find_common_voice
from voxspace.corpus.readers.folders import find_audio, is_hidden, read_folders
from voxspace.corpus.readers.kaldi import read_kaldi_arrays, read_kaldi_audio
from voxspace.corpus.readers.nist import read_nist
from voxspace.corpus.readers.npz import read_npz
from voxspace.corpus.readers.ogi import read_ogi
from voxspace.corpus.readers.open_corpora import recognise
from voxspace.corpus.readers.tables import read_table
from voxspace.errors import InputError

_NOT_VECTORS = ("wav.", "feats.", "vad.", "cmvn.", "spk_")


def read_path(path: Path, task: Task | None, options: Options) -> Listing:
    """List the corpus at `path`."""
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
        return _read_file(path, options)
    patterns = ["[ix]vector.scp"] if matching("feats.scp") else ["[ix]vector.scp", "*.scp", "*.ark"]
    for pattern in patterns:
        if vectors := [path for path in matching(pattern) if not path.name.startswith(_NOT_VECTORS)]:
            return read_kaldi_arrays(vectors)
    files = find_audio(root)
    if known := recognise(root, files):
        return known
    if len(files):
        return read_ogi(files) or read_folders(files, root, task)
    for path in matching("feats.scp", "feats.ark"):
        return read_kaldi_arrays([path])
    tables = matching("*.[ct]sv", "*.npz")
    if len(tables) != 1:
        advice = (
            f"; name one of {some(path.name for path in tables)}" if tables else ", manifest or embeddings"
        )
        raise InputError(f"{root}: it holds no audio{advice}")
    return _read_file(tables[0], options)
