import struct

import numpy as np
import pytest

from voxspace.corpus import load_corpus
from voxspace.corpus.readers.ark import read_ark
from voxspace.errors import InputError

VECTORS = [[0, 1.5, -2], [1e-05, 1.5, 3]]


@pytest.mark.parametrize(
    "text",
    [
        "id,language,speaker,duration,x0,x1,x2\nu1,no,007,3,0,1.5,-2\nu2,nan,7,4,1e-05,1.5,3\n",
        "Label;Speaker;a;b;c\r\nno;007;0;1,5;-2\r\nnan;7;1E-05;1,5;3\r\n",
        'language,speaker,embedding\nno,007,"[0, 1.5, -2]"\nnan,7,"[1e-05, 1.5, 3]"\n',
        ",0,1,2,language,speaker\n0,0,1.5,-2,no,007\n1,1e-05,1.5,3,nan,7\n",
    ],
)
def test_tables_of_embeddings(tmp_path, text):
    (tmp_path / "x.csv").write_text(text)
    corpus = load_corpus(tmp_path / "x.csv")
    assert corpus.vectors.tolist() == VECTORS
    assert corpus.table[["language", "speaker"]].to_numpy().tolist() == [["no", "007"], ["nan", "7"]]


def test_npz_is_read_without_pickle_and_within_limits(tmp_path):
    path = tmp_path / "x.npz"
    np.savez(path, X=VECTORS, y=["no", "en"])
    assert load_corpus(path).vectors.tolist() == VECTORS
    faulty = {
        "dtype=str": {"X": VECTORS, "y": np.array(["no", "en"], object)},
        "8192": {"X": np.ones((2, 9000)), "y": ["no", "en"]},
        "row 1: .*not finite": {"X": [[1], [np.nan]], "y": ["no", "en"]},
        "200,000 in one class": {"X": np.ones((200_001, 1)), "y": ["no"] * 200_001},
    }
    for message, arrays in faulty.items():
        np.savez(path, **arrays)
        with pytest.raises(InputError, match=message):
            load_corpus(path)


@pytest.mark.parametrize("binary", [False, True])
def test_kaldi_vectors(tmp_path, binary):
    entries = [b"u1 [ 0 1.5 -2 ]\n", b"u2  [ 1e-05 1.5 3 ]\n"]
    if binary:
        entries = [b"u%d \0BDV \4" % i + struct.pack("<i3d", 3, *x) for i, x in enumerate(VECTORS, 1)]
    (tmp_path / "v.ark").write_bytes(b"".join(entries))
    (tmp_path / "v.scp").write_text(f"u1 exp/v.ark:3\nu2 exp/v.ark:{len(entries[0]) + 3}\n")
    (tmp_path / "utt2lang").write_text("u2 fr\nu1 en\n")
    for path in (tmp_path, tmp_path / "v.ark"):
        corpus = load_corpus(path)
        assert (corpus.vectors.tolist(), corpus.table["language"].tolist()) == (VECTORS, ["en", "fr"])


def test_public_kaldi_files_parse_but_are_no_embeddings(shared):
    folder = shared / "formats/kaldi"
    lengths = [len(vector) for _, vector in read_ark((folder / "conf.ark").read_bytes())]
    assert (len(lengths), lengths[:3]) == (10, [58, 299, 58])
    for path in folder.iterdir():
        with pytest.raises(InputError, match="unequal lengths"):
            load_corpus(path)


@pytest.mark.parametrize("form", ["{}\t{}\t{}\t{}\t{}", "{},{},{},{},{}", '"{}";"{}";"{}";"{}";"{}"'])
def test_the_nist_file_loses_no_row_however_it_was_saved(tmp_path, form):
    rows = [("ivectorid", "duration", "lang", "v1", "v2"), ("u1", "", "no", 1, 2.5), ("u2", 31, "en", 3, -4)]
    (tmp_path / "ivec15_lre_train_ivectors.tsv").write_text("\n".join(form.format(*row) for row in rows))
    assert load_corpus(tmp_path).vectors.tolist() == [[1, 2.5], [3, -4]]
