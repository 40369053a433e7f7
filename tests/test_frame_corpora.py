"""Precomputed frames, in every form that is read."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxspace.corpus import load_corpus
from voxspace.corpus.readers.ark import read_ark
from voxspace.errors import InputError

IDS = ["u10", "u2", "u3"]
LABELS = {"language": ["no", "en", "no"], "speaker": ["007", "7", "ann"]}


def sequences(lengths=(5, 1, 9), width=3):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(n, width)).astype(np.float32) for n in lengths]


def assert_holds(corpus, expected):
    assert corpus.table[list(LABELS)].to_dict("list") == LABELS
    for found, x in zip(corpus.sequences, expected, strict=True):
        np.testing.assert_allclose(found, x, rtol=1e-6)


def write_labels(folder):
    for name, column in (("utt2lang", "language"), ("utt2spk", "speaker")):
        lines = [f"{key} {label}\n" for key, label in zip(IDS, LABELS[column], strict=True)]
        (folder / name).write_text("".join(reversed(lines)))


@given(lengths=st.lists(st.integers(1, 6), min_size=3, max_size=3), width=st.integers(2, 4))
def test_every_form_of_npz_gives_the_same_corpus(tmp_path_factory, lengths, width):
    path, xs = tmp_path_factory.mktemp("npz") / "x.npz", sequences(lengths, width)
    by_id = dict(zip(IDS, xs, strict=True))
    forms = [
        {"frames": np.concatenate(xs), "lengths": lengths},
        {"X": [np.pad(x, ((0, 6 - len(x)), (0, 0))) for x in xs], "lengths": lengths},
        by_id,
        {**dict(reversed(by_id.items())), "id": IDS},
    ]
    for arrays in forms:
        np.savez(path, **arrays, **LABELS)
        assert_holds(load_corpus(path), xs)
    np.savez(path, **by_id)
    write_labels(path.parent)
    assert_holds(load_corpus(path), xs)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"frames": np.ones((3, 2))}, "called lengths"),
        ({"frames": np.zeros((3, 4, 2))}, "called lengths"),
        ({"frames": np.ones((9, 2)), "lengths": [3, 3, 4]}, "do not fit"),
        ({"frames": np.ones((9, 2)), "lengths": [4, 5]}, "2 sequences, but 3"),
        ({"frames": np.eye(9), "lengths": [4, 0, 5]}, "row 1: it has no frames"),
        ({"a": np.eye(2), "b": np.eye(3), "c": 2 * np.eye(2)}, "array b: unequal lengths"),
        ({"a": np.eye(2), "b": np.full((2, 2), np.nan), "c": 2 * np.eye(2)}, "array b: .*not finite"),
        ({"a": np.eye(2), "b": np.eye(2), "c": np.eye(2), "id": ["a", "b", "d"]}, "differ in c, d"),
        ({"frames": np.array(sequences(), object)}, "np.concatenate"),
    ],
)
def test_doubtful_frames_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "x.npz", **arrays, **LABELS)
    with pytest.raises(InputError, match=message):
        load_corpus(tmp_path / "x.npz")


def test_skipping_keeps_frames_with_their_labels(tmp_path):
    np.savez(tmp_path / "x.npz", np.eye(2), np.full((2, 2), np.inf), 3 * np.eye(2), **LABELS)
    corpus = load_corpus(tmp_path / "x.npz", skip_bad=True)
    assert [x.max() for x in corpus.sequences] == [1, 3]
    assert corpus.table["speaker"].tolist() == ["007", "ann"]


@pytest.mark.parametrize("form", ["text", "FM", "DM"])
def test_kaldi_features(tmp_path, form):
    archive, script = b"", ""
    for key, x in zip(IDS, sequences(), strict=True):
        archive += f"{key} ".encode()
        script += f"{key} /elsewhere/mfcc/feats.ark:{len(archive)}\n"
        if form == "text":
            archive += (" [\n" + "\n".join(" ".join(map(str, row)) for row in x) + " ]\n").encode()
        else:
            archive += b"\0B" + form.encode() + struct.pack("<cbibi", b" ", 4, len(x), 4, 3)
            archive += x.astype("<f4" if form == "FM" else "<f8").tobytes()
    (tmp_path / "feats.ark").write_bytes(archive)
    write_labels(tmp_path)
    assert_holds(load_corpus(tmp_path), sequences())
    (tmp_path / "feats.scp").write_text(script.rstrip() + "[2:4]\n")
    assert_holds(load_corpus(tmp_path), [*sequences()[:2], sequences()[2][2:5]])
    (tmp_path / "feats.ark").write_bytes(archive[:-9])
    with pytest.raises(InputError, match="byte"):
        load_corpus(tmp_path / "feats.ark")


def test_compressed_matrices_give_known_values():
    def matrix(token, shape, payload):
        return next(read_ark(b"u \0B" + token + struct.pack("<ffii", -1, 65535, *shape) + payload))[1]

    two_bytes = matrix(b"CM2 ", (2, 2), struct.pack("<4H", 0, 1, 2, 65535))
    np.testing.assert_allclose(two_bytes, [[-1, 0], [1, 65534]], atol=1e-3)
    np.testing.assert_allclose(matrix(b"CM3 ", (2, 1), bytes([1, 255])), [[256], [65534]], atol=1e-3)
    quartiles = struct.pack("<8H", 1, 129, 257, 887, 11, 75, 203, 266)
    by_column = matrix(b"CM ", (3, 2), quartiles + bytes([32, 128, 193, 0, 64, 255]))
    np.testing.assert_allclose(by_column, [[64, 10], [192, 74], [266, 265]], atol=1e-3)


def test_a_missing_relative_path_says_where_it_was_looked_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError) as error:
        load_corpus("data/feats.ark")
    assert str(tmp_path / "data/feats.ark") in str(error.value)
