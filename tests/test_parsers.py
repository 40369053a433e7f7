"""Whatever a parser is given, it returns a value or a clear error."""

import io
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from voxspace.batch.plan import plan, read_sweep
from voxspace.corpus import load_corpus, read_audio
from voxspace.corpus.readers.ark import read_ark
from voxspace.corpus.readers.pipes import parse_entry
from voxspace.errors import InputError
from voxspace.record import Count
from voxspace.record.values import convert

TOKENS = [*',;\t"\n\n []:|-.\\\0é', "0", "1.5", "nan", "1e999", "a.wav", "u1", "path", "x1", "language"]
SOUP = st.lists(st.sampled_from(TOKENS), max_size=25).map("".join)
STARTS = {
    "list.csv": "path,language,start,channel\na.wav,en,0,0\n",
    "vectors.csv": "language,duration,x0,x1\nen,3,1,2\n",
    "ivec15_lre_train_ivectors.tsv": "u0\t3\ten\t1\t2\n",
    "validated.tsv": "client_id\tpath\n",
    "wav.scp": "u1 a.wav\n",
    "segments": "s1 u1 0 0.1\n",
    "utt2dur": "u1 3\n",
    "v.ark": "u1 [ 1 2 ]\n",
    "v.scp": "u1 v.ark:3\n",
}


@pytest.mark.parametrize("name", STARTS)
@settings(max_examples=60)
@given(keep=st.booleans(), text=SOUP)
def test_corpus_files(tmp_path_factory, name, keep, text):
    folder = tmp_path_factory.mktemp("corpus")
    (folder / "clips").mkdir()
    soundfile.write(folder / "a.wav", np.ones(800), 8000)
    for other in ("wav.scp", "v.ark"):
        (folder / other).write_text(STARTS[other])
    (folder / name).write_bytes((STARTS[name] * keep + text).encode())
    with suppress(InputError):
        corpus = load_corpus(
            folder / {"segments": "wav.scp", "utt2dur": "v.ark"}.get(name, name), skip_bad=True
        )
        assert len(corpus.summary()) > 0
        assert len(corpus) == len(corpus.items) > 0


@pytest.mark.parametrize("form", ["NIST", "WAV"])
@settings(max_examples=100)
@given(at=st.integers(0, 180), patch=st.binary(min_size=1, max_size=4))
def test_damaged_audio_headers(tmp_path_factory, form, at, patch):
    soundfile.write(whole := io.BytesIO(), np.ones(800) / 2, 8000, format=form)
    path = tmp_path_factory.mktemp("audio") / "a.wav"
    path.write_bytes(whole.getvalue()[:at] + patch + whole.getvalue()[at + len(patch) :])
    with suppress(InputError):
        assert np.isfinite(read_audio(path)[0]).all()


@given(st.lists(st.floats(width=32, allow_nan=False), max_size=5), st.integers(1, 30))
def test_binary_archives_round_trip_or_are_refused_when_cut(values, cut):
    data = b"key \0BFV \4" + struct.pack(f"<i{len(values)}f", len(values), *values)
    assert [(key, x.tolist()) for key, x in read_ark(data)] == [("key", values)]
    with pytest.raises(InputError):
        list(read_ark(data[: max(1, len(data) - cut)]))


@given(
    st.lists(st.sampled_from(["sox", "sph2pipe", "-c", "2", "-", "a.wav", "|", ";", "'", "$(x)"]), max_size=6)
)
def test_a_pipe_names_one_file_or_is_refused(words):
    with suppress(InputError):
        assert parse_entry(" ".join(words) + " |")[0] in words


@given(st.lists(st.integers(1, 999), min_size=1, max_size=5), SOUP)
def test_parameter_values(numbers, text):
    assert convert(str(numbers), list[Count]) == convert(",".join(map(str, numbers)), list[Count]) == numbers
    with suppress(ValueError):
        assert all(n >= 1 for n in convert(text, list[Count]))


@given(st.sampled_from(["", "seed: ", "nharm: ", "notebooks: "]), SOUP)
def test_sweep_files(tmp_path_factory, start, text):
    path = Path(tmp_path_factory.mktemp("sweep"), "sweep.yaml")
    path.write_bytes((start + text).encode())
    with suppress(InputError):
        assert plan(["fpca"], "demo", read_sweep(path))
