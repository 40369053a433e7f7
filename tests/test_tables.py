"""All that a table or a Kaldi directory holds is used, listed or refused."""

import csv
import io
import re

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from voxspace.corpus import load_corpus
from voxspace.corpus.readers.pipes import parse_entry
from voxspace.errors import InputError

NOISE = np.random.default_rng(0).normal(size=(12, 10)).round(3)
LANGUAGES = ["no", "français", "NA"] * 4


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    rng = np.random.default_rng(0)
    for name, n_channels in (("a", 1), ("b", 1), ("call", 2)):
        soundfile.write(folder / f"{name}.wav", rng.uniform(-0.5, 0.5, (16000, n_channels)), 8000)
    return folder


def load(folder, text, options=""):
    (folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_corpus(f"{folder / 't.csv'}{options}")


def as_csv(columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def named(pattern, numbers=range(10)):
    return {pattern.format(number): NOISE[:, i] for i, number in enumerate(numbers)}


def advice(error):
    return re.findall(r"::\w+=[^\s]*\w", str(error.value))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_is_exact_and_a_code_page_is_noted(folder, encoding):
    corpus = load(folder, "path,speaker,phrase\na.wav,s,päivää\nb.wav,s,mañana\n".encode(encoding))
    assert corpus.table["phrase"].tolist() == ["päivää", "mañana"]
    assert any("UTF-8" in note for note in corpus.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("header", "cells", "options"),
    [
        ("start,stop", "0.5,1.5", ""),
        ("offset,duration", "0.5,1", ""),
        ("onset,offset", "0.5,1.5", ""),
        ("start_ms,End (ms)", "500,1500", ""),
        ("startTime,duration_ms", "0.5,1000", ""),
        ("begin,end,duration", "00:00:00.5,0:01.5,1", ""),
        ("start,end,start_ms", "0.5,1.5,500", ""),
        ("von,bis", "500,1.5", "::columns=von:start_ms,bis:end"),
    ],
)
def test_spans(folder, header, cells, options):
    clip = load(folder, f"path,{header}\na.wav,{cells}\n", options).clips[0]
    assert (clip.start, clip.end) == (0.5, 1.5)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("start_sample,end_sample", "0,8000"),
        ("from,to", "0,1"),
        ("start,length", "0,1"),
        ("where", "00:00:01"),
        ("duration", "1"),
        ("start,end,duration", "0,0.5,2"),
        ("fold", "3"),
        ("is_test", "1"),
        ("split,partition", "train,test"),
        ("mic_channel", "1"),
        ("participant", "p1"),
    ],
)
def test_a_doubtful_column_is_refused_with_text_that_settles_it(folder, header, cells):
    text = f"path,{header}\na.wav,{cells}\n"
    with pytest.raises(InputError, match=header.split(",")[-1]) as error:
        load(folder, text)
    ignoring = max(advice(error), key=lambda option: (option.count(":ignore"), -len(option)))
    assert "Columns not used" in load(folder, text, ignoring).notes[0]


def test_metadata_is_listed_and_paths_and_splits_are_known_by_their_values(folder):
    text = "clip,lang,label,speaker,speaker_age,usage,duration,num_channels,r1,r2\n"
    corpus = load(folder, text + "a.wav,en,0,s,20,train,2.0,1,1,2\nb.wav,fr,1,t,30,test,2.01,1,3,4\n")
    assert corpus.table[["language", "split"]].to_numpy().tolist() == [["en", "train"], ["fr", "test"]]
    assert "Columns not used: label, speaker_age, num_channels, r1, r2." in corpus.notes


@pytest.mark.parametrize("pattern", ["x{}", "{}", "mfcc{}_mean", "emb[{}]"])
def test_labels_beside_features_are_listed(folder, pattern):
    extra = {"": range(12), "label": [0, 1, 2] * 4, "age": range(20, 32), "fold": [0, 1] * 6}
    corpus = load(folder, as_csv({**extra, "language": LANGUAGES, **named(pattern)}))
    np.testing.assert_array_equal(corpus.vectors, NOISE)
    assert "Columns not used: column 1 (unnamed), label, age, fold." in corpus.notes


@pytest.mark.parametrize(
    ("features", "extra"),
    [
        (named("x{}"), {"x10": [0, 1, 2] * 4}),
        (named("x{}"), {"x99": NOISE[::-1, 0]}),
        (named("x{}"), {"rater1": NOISE[::-1, 0], "rater2": NOISE[::-1, 1]}),
        (named("mfcc{}"), {"energy": NOISE[::-1, 0]}),
        (named("{}q", "abcdefghij"), {"kind": [0, 1, 2] * 4}),
        (named("{}q", "abcdefghij"), {"age": NOISE[::-1, 0]}),
    ],
)
def test_doubtful_features_are_refused_with_text_that_settles_them(folder, features, extra):
    text = as_csv({"language": LANGUAGES, **features, **extra})
    with pytest.raises(InputError, match=next(iter(extra))) as error:
        load(folder, text)
    np.testing.assert_array_equal(load(folder, text, advice(error)[0]).vectors, NOISE)


def test_arrays_that_are_not_used_are_listed(tmp_path):
    path = tmp_path / "v.npz"
    np.savez(path, X=NOISE, language=LANGUAGES, y=range(12), age=range(12), mean=NOISE[:2])
    corpus = load_corpus(path)
    assert corpus.table["language"].tolist() == LANGUAGES
    assert "Arrays not used: y, age, mean." in corpus.notes
    np.savez(path, X=NOISE, language=LANGUAGES, is_test=[0, 1] * 6)
    with pytest.raises(InputError, match="is_test"):
        load_corpus(path)


@st.composite
def saved(draw, columns):
    """A table in any accepted form. Each key of `columns` holds the spellings of one heading."""
    delimiter = draw(st.sampled_from(",;\t|"))
    mark = draw(st.sampled_from(".,"))
    case = draw(st.sampled_from([str, str.upper, str.title]))
    n_rows = len(next(iter(columns.values())))
    unused = {("remark",): ['said "hi", twice; loudly'] * n_rows, ("year",): range(2000, 2000 + n_rows)}
    chosen = draw(st.permutations([*columns.items(), *list(unused.items())[: draw(st.integers(0, 2))]]))
    header = [case(draw(st.sampled_from(spellings))) for spellings, _ in chosen]
    cells = [[str(x).replace(".", mark) if isinstance(x, float) else x for x in xs] for _, xs in chosen]
    writer = csv.writer(
        text := io.StringIO(),
        delimiter=delimiter,
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        lineterminator=draw(st.sampled_from(["\n", "\r\n", "\r"])),
    )
    titles = draw(st.sampled_from([[], [["My data"], []], [["Language", "study"]]]))
    writer.writerows([*titles, header, *zip(*cells, strict=True)])
    return text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


MANIFEST = {
    ("path", "wav_path", "Audio file"): ["a.wav", "b.wav"],
    ("language", "lang", "label"): ["no", "français"],
    ("speaker", "spk_id", "client_id"): ["007", "7"],
    ("split", "partition", "set"): ["train", "test"],
    ("start", "offset", "begin (s)"): [0.25, 1.0],
    ("end", "stop", "end_time"): [0.75, 1.5],
}
EMBEDDINGS = {
    ("language", "lang", "label"): LANGUAGES,
    ("speaker", "spk"): list("abcdefghijkl"),
    **{(name,): values.tolist() for name, values in named("x{}").items()},
}


@settings(max_examples=30, derandomize=True, deadline=None)
@given(saved(MANIFEST))
def test_a_manifest_reads_back_the_same(folder, data):
    corpus = load(folder, data)
    labels = corpus.table[["language", "speaker", "split"]].to_numpy().tolist()
    assert labels == [["no", "007", "train"], ["français", "7", "test"]]
    spans = [(clip.path.name, clip.start, clip.end) for clip in corpus.clips]
    assert spans == [("a.wav", 0.25, 0.75), ("b.wav", 1, 1.5)]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(saved(EMBEDDINGS))
def test_embeddings_read_back_the_same(folder, data):
    corpus = load(folder, data)
    assert corpus.table["language"].tolist() == LANGUAGES
    np.testing.assert_array_equal(corpus.vectors, NOISE)


@pytest.mark.parametrize(
    ("command", "channel"),
    [
        ("ffmpeg -v 8 -i F -f wav -acodec pcm_s16le -", None),
        ("ffmpeg -i F -map_channel 0.0.1 -ar 16000 -f wav pipe:1 2>/dev/null ", 1),
        ("ffmpeg -i F -af 'pan=mono|c0=c1' -f wav - ", 1),
        ("cat F | /usr/bin/sox -t wav - -c 1 -b 16 -t wav - rate 16000 ", None),
        ("sox F -r 8000 -c 1 -b 16 -t wav - downsample ", None),
        ("sox -c 1 F -t wav - ", InputError),
        ("sph2pipe -f wav -p -c 2 F | sox -R -t wav - -t wav - rate 16000 dither ", 1),
        ("sox F -t wav - remix 2 | sox - -t wav - remix 1 ", 1),
        ("flac -cds F ", None),
        ("sox F -t wav - speed 0.9 ", InputError),
        ("sox --vol 0.5 F -t wav - ", InputError),
        ("sox -r 16000 F -t wav - ", InputError),
        ("sox F -t wav - trim 0 1 ", InputError),
        ("sox -m F b.wav -t wav - ", InputError),
        ("sox F b.wav -t wav - ", InputError),
        ("sph2pipe -t 1:2 F ", InputError),
        ("ffmpeg -ss 1 -i F -f wav - ", InputError),
        ("cat F | wav-reverberate --snrs=5 - - ", InputError),
        ("cat F; cat b.wav ", InputError),
    ],
)
def test_pipes(command, channel):
    entry = command.replace("F", "'my call.wav'") + "|"
    if channel is InputError:
        with pytest.raises(InputError, match="never run"):
            parse_entry(entry)
    else:
        assert parse_entry(entry)[:2] == ("my call.wav", channel)


@pytest.mark.parametrize(
    "files",
    [
        {"wav.scp": "c CALL\nspare CALL\n", "segments": "u c 0 1 0\nv c 0 1 1\n"},
        {"wav.scp": "u CALL\nv CALL\n", "reco2file_and_channel": "u call A\nv call B\n"},
    ],
)
def test_kaldi_channels_and_what_is_left_over(folder, tmp_path, files):
    for name, text in {**files, "utt2spk": "u s\nv t\nlost t\n", "spk2gender": "s f\n"}.items():
        (tmp_path / name).write_text(text.replace("CALL", str(folder / "call.wav")))
    corpus = load_corpus(tmp_path)
    assert [clip.channel for clip in corpus.clips] == [0, 1]
    assert "Files not used: spk2gender." in corpus.notes
    assert any("lost" in note for note in corpus.notes)
    assert any("spare" in note for note in corpus.notes) == ("segments" in files)


def test_columns_for_one_role_must_agree(folder):
    header = "path,speaker_id,speaker_name\n"
    assert load(folder, header + "a.wav,1,ann\nb.wav,2,bob\n").table["speaker"].tolist() == ["1", "2"]
    with pytest.raises(InputError, match="::columns=speaker_id:speaker"):
        load(folder, header + "a.wav,1,ann\nb.wav,2,ann\n")


def test_a_comma_beside_points_is_not_a_decimal_mark(folder):
    with pytest.raises(InputError, match=":2: some values"):
        load(folder, "language;x0;x1\nen;0.5;1,234\nfr;0.25;7\n")


def test_bytes_of_another_code_page_are_not_replaced(folder):
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(folder, "path,phrase\na.wav,こんにちは、世界\n".encode("shift-jis"))
