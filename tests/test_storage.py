import csv
import io
import json
from contextlib import suppress
from typing import Annotated

import numpy as np
import pytest

from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.spreadsheet import write_rows
from voxspace.storage import npz
from voxspace.storage.archive import read_archive, write_archive
from voxspace.storage.schema import Floats, Numbering, Schema


class Weights(Schema):
    matrix: Annotated[np.ndarray, Floats("rows", "columns")]
    offsets: Annotated[np.ndarray, Floats("rows")]


WEIGHTS = Weights(matrix=np.ones((2, 3)), offsets=np.zeros(2))


def read(path, kind="voice"):
    return read_archive(path, kind, Weights, dict)


def test_archives_refuse_other_kinds_newer_versions_and_pickles(tmp_path):
    path = tmp_path / "a.npz"
    write_archive(path, "voice", WEIGHTS)
    assert read(path).matrix.tolist() == WEIGHTS.matrix.tolist()
    with pytest.raises(InputError, match="is a voxspace voice"):
        read(path, "speaker model")
    headers = {json.dumps({"format": "voxspace voice", "version": 99}): "version 99", None: "not a voxspace"}
    for header, message in headers.items():
        np.savez(path, header=np.array(header))
        with pytest.raises(InputError, match=message):
            read(path)


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        (np.zeros(3), "has 3 rows"),
        (np.zeros((2, 1)), "of shape"),
        (np.array([0, np.nan]), "NaN"),
        (np.arange(2), "floats"),
    ],
)
def test_a_schema_checks_its_arrays(offsets, message):
    with pytest.raises(ValueError, match=f"offsets.*{message}"):
        Weights(matrix=WEIGHTS.matrix, offsets=offsets)


@pytest.mark.parametrize("numbers", [[1, 2], [0, 2], [-1, 0]])
def test_a_numbering_starts_at_0_and_has_no_gap(numbers):
    class Speakers(Schema):
        speakers: Annotated[np.ndarray, Numbering("takes")]

    assert Speakers(speakers=np.array([1, 0, 1])).sizes() == {"takes": 3}
    with pytest.raises(ValueError, match="speakers must be numbered"):
        Speakers(speakers=np.array(numbers))


def test_models_and_corpora_are_limited_by_their_unpacked_size(tmp_path, monkeypatch):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, vectors=np.zeros((2, 8000)), language=["en", "fr"])
    monkeypatch.setattr(npz, "MAX_BYTES", 10 * path.stat().st_size)
    for reader in (read, load_corpus):
        with pytest.raises(InputError, match=r"a\.npz.*unpacks to more than"):
            reader(path)


def test_any_flipped_bit_is_harmless_or_refused(tmp_path):
    path = tmp_path / "a.npz"
    write_archive(path, "voice", WEIGHTS)
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        with suppress(InputError):
            assert read(path).matrix.tolist() == WEIGHTS.matrix.tolist()


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    write_archive(tmp_path / "a.npz", "voice", WEIGHTS)

    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(InputError, match="No space"):
        write_archive(tmp_path / "a.npz", "voice", WEIGHTS)
    assert [read(path).matrix.shape for path in tmp_path.iterdir()] == [(2, 3)]


def test_csv_holds_no_formula():
    write_rows(text := io.StringIO(), ["label"], [["=1+1"], ["@x"], ["-1.5"], ["a,b"]])
    assert list(csv.reader(text.getvalue().splitlines()))[1:] == [["'=1+1"], ["'@x"], ["-1.5"], ["a,b"]]
