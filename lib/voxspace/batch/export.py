"""A language model's vectors as a file that `load_corpus` and other toolkits read."""

import os
import re
import struct
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.batch.evaluation import check_apart, load_model
from voxspace.batch.output import Output
from voxspace.corpus import Corpus, load_corpus
from voxspace.corpus.corpus import LABELS
from voxspace.corpus.listing import some
from voxspace.errors import InputError
from voxspace.experiments.model_vectors import model_vectors, require_vectors
from voxspace.systems import LanguageIdentifier

_TABLES = {"language": "utt2lang", "speaker": "utt2spk", "duration": "utt2dur", "split": "utt2split"}
_KALDI_FILES = ("*.scp", "*.ark", "spk2utt", "segments")


def embed(
    model: LanguageIdentifier | str | os.PathLike[str],
    corpus: Corpus | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    skip_bad: bool = False,
    full_width: bool = False,
) -> Corpus:
    """Write the vector of each item with its labels, and return them as a corpus with notes.

    Parameters
    ----------
    model : a fitted language model, or the path of a saved one
    corpus : a corpus of audio, its name or its path
    out : path
        An ``.npz`` file, or a Kaldi ``.ark`` file, which gets ``utt2lang`` and the like beside it. Only an
        earlier export of the same name is replaced.
    skip_bad, full_width : bool
        As in `model_vectors`.
    """
    path = Path(out).expanduser()
    is_ark = path.suffix.lower() == ".ark"
    if not is_ark and path.suffix.lower() != ".npz":
        raise InputError(f"Vectors are written to an .npz or .ark file, and {path} is neither.")
    is_saved = isinstance(model, str | os.PathLike)
    identifier = require_vectors(load_model(Path(str(model)).expanduser()) if is_saved else model)
    output = Output(path.parent)
    owner = f"embed {path.name}"
    if is_ark:
        _check_own_folder(path)
    if is_ark and not isinstance(corpus, Corpus):
        check_apart(output, corpus)
    output.prepare(owner, [path.name, *_TABLES.values()] if is_ark else [path.name])
    if not isinstance(corpus, Corpus):
        corpus = load_corpus(corpus, skip_bad=skip_bad, task="language")
    if corpus.content != "audio":
        raise InputError(f"A model makes vectors of audio, and {corpus.name} holds {corpus.content}.")

    result = model_vectors(identifier, corpus, skip_bad=skip_bad, full_width=full_width)
    notes = list(result.notes)
    labels = _labels(result, notes)
    with tempfile.TemporaryDirectory(prefix="voxspace-") as temporary:
        staged = Path(temporary, path.name)
        if is_ark:
            _write_kaldi(staged, result.vectors, labels, notes)
        else:
            _write_npz(staged, result.vectors, labels)
        with output.locked():
            output.publish(owner, {file.name: file for file in Path(temporary).iterdir()})
    return replace(result, notes=tuple(notes))


def _check_own_folder(path: Path) -> None:
    """The tables beside an archive would also label any other Kaldi data there."""
    others = [file.name for pattern in _KALDI_FILES for file in path.parent.glob(pattern) if file != path]
    if others:
        raise InputError(
            f"{path.parent.absolute()} holds other Kaldi data ({some(others, 5)}), which would share utt2spk and "
            f"the other tables with {path.name}. Nothing was replaced. Choose another folder, or an .npz file."
        )


def _labels(corpus: Corpus, notes: list[str]) -> pd.DataFrame:
    """The columns that say something. Groups that stand in for speakers are kept, so that splits respect them."""
    table = corpus.table
    columns = [name for name in LABELS if table[name].any()]
    if not corpus.speakers_known and table["speaker"].is_unique:
        columns.remove("speaker")
    elif not corpus.speakers_known:
        notes.append(
            "Speakers are unknown, so the groups that a split keeps together are written in their place."
        )
    return table[["id", *columns, "duration"]]


def _write_npz(path: Path, vectors: np.ndarray, labels: pd.DataFrame) -> None:
    arrays = {name: labels[name].to_numpy(float if name == "duration" else str) for name in labels.columns}
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, vectors=vectors, **arrays)


def _write_kaldi(path: Path, vectors: np.ndarray, labels: pd.DataFrame, notes: list[str]) -> None:
    keys = _keys(labels["id"].tolist(), notes)
    with path.open("wb") as file:
        for key, vector in zip(keys, vectors, strict=True):
            file.write(key.encode() + b" \0BFV \x04" + struct.pack("<i", len(vector)))
            file.write(vector.astype("<f4").tobytes())
    if "speaker" not in labels:
        labels = labels.assign(speaker=keys)  # Kaldi's way to say "unknown"
    for column, name in _TABLES.items():
        if column not in labels:
            continue
        values = [str(value) for value in labels[column]]
        lines = [f"{key} {value}\n" for key, value in zip(keys, values, strict=True)]
        path.with_name(name).write_bytes("".join(lines).encode(errors="backslashreplace"))
        if any(" " in value for value in values):
            notes.append(
                f"Some labels in {name} hold spaces, which voxspace reads and Kaldi's own tools do not."
            )


def _keys(ids: list[str], notes: list[str]) -> list[str]:
    """The ids as Kaldi needs them: distinct, and with no white space."""
    keys: dict[str, str] = {}
    for row, name in enumerate(ids, 1):
        key = re.sub(r"[\s\0]", "_", name)
        while key in keys:
            key = f"{key}-{row}"
        keys[key] = name
    if changed := [f"'{name}' is {key}" for key, name in keys.items() if key != name]:
        notes.append(
            f"Ids changed, since Kaldi's are distinct and hold no spaces ({len(changed):,}): {some(changed, 3)}."
        )
    return list(keys)
