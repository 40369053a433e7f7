import os
import re
import shutil
from itertools import combinations, product

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from voxspace.corpus import load_corpus
from voxspace.errors import COMMAND_VARIABLE, InputError
from voxspace.protocols.splits import choose_splits
from voxspace.protocols.trials import Trials, require_phrases
from voxspace.scoring.folds import grouped_folds
from voxspace.systems.heard import heard, were_heard

NAMES = {
    "language": ["en", "fr"],
    "speaker": ["maria", "oleg"],
    "phrase": ["open sesame", "seven"],
    "split": ["train", "test"],
    "day": ["day1", "day2"],
    "wav": ["wav"],
    "wrapper": ["my corpus"],
}


def write_tree(root, levels):
    """Write a file in every folder, and return the labels of each."""
    rng = np.random.default_rng(0)
    truth = {}
    for names in product(*(NAMES[level] for level in levels)):
        labels = dict(zip(levels, names, strict=True))
        if "speaker" in labels and "language" in labels:
            labels["speaker"] += labels.get("split", "")
        name = "/".join([*labels.values(), "1.wav"])
        (root / name).parent.mkdir(parents=True)
        soundfile.write(root / name, 0.1 * rng.normal(size=400), 8000)
        truth[name] = labels
    return truth


def assert_labels(corpus, truth):
    assert set(corpus.table["id"]) == set(truth)
    for row in corpus.table.to_dict("records"):
        if not corpus.speakers_known:
            row["speaker"] = ""
        for label in ("language", "speaker", "phrase", "split"):
            assert row[label] == truth[row["id"]].get(label, "")


@given(
    st.sampled_from([["language", "speaker"], ["speaker", "phrase"], ["language"]]),
    st.lists(st.sampled_from(["split", "day", "wav", "wrapper"]), unique=True, max_size=2),
    st.data(),
)
def test_any_tree_reads_back_as_written_or_is_refused(tmp_path_factory, labels, extras, data):
    levels = data.draw(st.permutations([*labels, *(name for name in extras if name != "wrapper")]))
    levels = [name for name in extras if name == "wrapper"] + levels
    root = tmp_path_factory.mktemp("tree")
    truth = write_tree(root, levels)
    assert_labels(load_corpus(f"{root}::levels={'/'.join(levels)}"), truth)
    for task in (None, "language" if "language" in levels else "speaker"):
        try:
            corpus = load_corpus(root, task=task)
        except InputError as error:
            assert "::levels=" in str(error)
        else:
            assert_labels(corpus, truth)


@pytest.mark.parametrize(
    "levels",
    [
        "language/split/speaker",
        "split/language/speaker",
        "wrapper/language/speaker/wav",
        "language/wav",
        "speaker/phrase/split",
    ],
)
def test_plain_trees_need_no_help(tmp_path, levels):
    truth = write_tree(tmp_path, levels.split("/"))
    assert_labels(load_corpus(tmp_path), truth)


@pytest.mark.parametrize(
    "levels",
    ["language/day/speaker", "speaker/day/phrase", "phrase/speaker", "speaker/language", "language/day"],
)
def test_a_refusal_shows_text_that_reads_the_tree(tmp_path, levels):
    truth = write_tree(tmp_path, levels.split("/"))
    with pytest.raises(InputError) as refusal:
        load_corpus(tmp_path)
    assert_labels(load_corpus(re.search(r"as in (\S+)", str(refusal.value))[1]), truth)


@pytest.mark.parametrize("levels", ["langauge/speaker", "speaker/speaker", "a/b", "language/day/speaker"])
def test_levels_that_cannot_be_meant_are_refused(tmp_path, levels):
    write_tree(tmp_path, ["language", "speaker"])
    with pytest.raises(InputError):
        load_corpus(f"{tmp_path}::levels={levels}")


def test_every_file_is_read_or_named(tmp_path, record_clip):
    record_clip("en/a.wav")
    record_clip("fr/b.take", format="WAV")
    for name in ("README.md", "en/a.lab", "labels.csv"):
        (tmp_path / name).write_text("words")
    corpus = load_corpus(tmp_path)
    notes = " ".join(corpus.notes)
    assert corpus.table["id"].tolist() == ["en/a.wav", "fr/b.take"]
    assert "en/a.lab" in notes and "labels.csv" in notes and "README" not in notes
    (tmp_path / "labels.csv").write_text("path,speaker\nen/a.wav,ann\n")
    with pytest.raises(InputError, match=r"labels\.csv lists the audio"):
        load_corpus(tmp_path)
    (tmp_path / "labels.csv").rename(tmp_path / "manifest.csv")
    assert "fr/b.take" in " ".join(load_corpus(tmp_path).notes)


def test_names_that_are_not_utf8_can_be_printed(tmp_path, record_clip):
    folder = tmp_path / "en" / os.fsdecode(b"ren\xe9")
    folder.mkdir(parents=True)
    record_clip("a.wav").rename(folder / os.fsdecode(b"\xff.wav"))
    (folder / "empty.wav").touch()
    corpus = load_corpus(tmp_path, skip_bad=True)
    assert len(corpus.clips[0].read(8000)) == 8000
    assert b"empty.wav" in (corpus._repr_html_() + corpus.table.drop(columns="path").to_csv()).encode()


def test_copies_are_left_out_or_refused(tmp_path, record_clip):
    first = record_clip("en/maria/1.wav")
    record_clip("fr/oleg/1.wav")
    soundfile.write(first.with_name("2.flac"), *soundfile.read(first, dtype="int16"))
    corpus = load_corpus(tmp_path)
    assert len(corpus) == 2
    assert "en/maria/2.flac is en/maria/1.wav" in " ".join(corpus.notes)
    (tmp_path / "en/linked").symlink_to(first.parent)
    with pytest.raises(
        InputError, match=r"linked/1\.wav: an identical copy, 'en/maria/1\.wav', has another speaker"
    ):
        load_corpus(tmp_path)
    assert load_corpus(tmp_path, skip_bad=True).table["id"].tolist() == ["fr/oleg/1.wav"]


def test_duplicate_vectors(tmp_path):
    np.savez(tmp_path / "x.npz", vectors=np.eye(3)[[0, 0, 1, 1, 2]], language=["en", "en", "en", "fr", "fr"])
    np.testing.assert_array_equal(load_corpus(tmp_path / "x.npz", skip_bad=True).vectors, np.eye(3)[[0, 2]])


def test_the_sides_and_turns_of_a_call_are_different_speakers(tmp_path, record_clip):
    record_clip("call.wav", channels=2)
    rows = ["a,0,0,0.5", "b,1,0,0.5", "c,0,0.5,1", "d,,0.6,0.9"]
    (tmp_path / "x.csv").write_text(
        "path,speaker,channel,start,end\n" + "".join(f"call.wav,{r}\n" for r in rows)
    )
    corpus = load_corpus(tmp_path / "x.csv")
    assert corpus.table["speaker"].tolist() == ["a", "b", "c"]
    assert re.search(r"x.csv:5 \(0.6 to 0.9 s\) overlaps .*x.csv:4", " ".join(corpus.notes))
    assert were_heard(corpus, heard(corpus.select([0])))[0].tolist() == [True, False, False]


@given(st.integers(0, 1000), st.sampled_from(["language", "language,speaker", "speaker,phrase"]))
def test_no_sound_lies_on_both_sides(tmp_path_factory, seed, columns):
    root = tmp_path_factory.mktemp("spans")
    rng = np.random.default_rng(seed)
    for number in range(12):
        soundfile.write(root / f"{number}.wav", 0.1 * rng.normal(size=(1000, 2)), 1000)
    shutil.copy(root / "0.wav", root / "1.wav")
    lines = [f"id,path,channel,start,end,{columns}"]
    sound = {}
    for item in range(60):
        number, start, length, who = rng.integers([0, 0, 1, 0], [12, 8, 3, 6])
        channel = rng.choice(["0", "1", ""])
        labels = {"language": ["en", "fr"][who % 2], "speaker": f"s{who}", "phrase": "open"}
        values = ",".join(labels[name] for name in columns.split(","))
        lines.append(f"u{item},{number}.wav,{channel},{start / 10},{(start + length) / 10},{values}")
        sound[f"u{item}"] = set(product([max(number, 1)], channel or "01", range(start, start + length)))
    (root / "x.csv").write_text("\n".join(lines))
    corpus = load_corpus(root / "x.csv", skip_bad=True)
    table = corpus.table
    assert len(table) > 20
    if "phrase" in columns:
        trials = Trials(corpus)
        sides = [([a], [b]) for a, b in zip(trials.enrolled, trials.tested, strict=True)]
        sides += [(block.background, block.tests) for block in trials.blocks]
    else:
        sides = []
        for split in choose_splits(corpus, 3, seed, dev=True)[0]:
            inner = grouped_folds(table["language"][split.train], table["speaker"][split.train], 2)
            sides += [*combinations(split, 2), (split.train[inner == 0], split.train[inner == 1])]
    for pair in sides:
        first, second = (set().union(*(sound[table["id"][row]] for row in rows)) for rows in pair)
        assert first.isdisjoint(second)


@pytest.mark.parametrize(
    ("command", "advice"), [("run", "-p skip_bad=true"), ("train", "--skip-bad"), ("", "skip_bad=True")]
)
def test_repeats_are_one_line_with_advice_for_the_place(tmp_path, record_clip, monkeypatch, command, advice):
    monkeypatch.setenv(COMMAND_VARIABLE, command)
    record_clip("a.wav")
    rows = ["a.wav,0", *(f"gone.wav,{n}" for n in range(1000)), *(f"a.wav,soon{n}" for n in range(1000))]
    (tmp_path / "x.csv").write_text("\n".join(["path,start", *rows]))
    with pytest.raises(InputError) as refusal:
        load_corpus(tmp_path / "x.csv")
    text = str(refusal.value)
    assert len(text.splitlines()) == 4
    assert (text.count("gone.wav"), text.count("1,000 items")) == (1, 2)
    assert advice in text


def test_a_phrase_of_frames_has_a_limit():
    corpus = load_corpus("japanese-vowels")
    corpus.sequences[0] = np.zeros((6001, 12))
    with pytest.raises(InputError, match="6,000 frames"):
        require_phrases(corpus)


@pytest.mark.parametrize(
    ("folders", "task", "label", "values"),
    [
        (["no/ann", "is/bob"], None, "language", ["is", "no"]),
        (["maria/test", "oleg/test"], "speaker", "phrase", ["test", "test"]),
        (["north/ann", "south/sam"], "language", "speaker", ["ann", "sam"]),
    ],
)
def test_names_with_two_meanings(tmp_path, record_clip, folders, task, label, values):
    for folder in folders:
        record_clip(f"{folder}/1.wav")
    assert load_corpus(tmp_path, task=task).table[label].tolist() == values
