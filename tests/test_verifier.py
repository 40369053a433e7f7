import csv
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from voxspace.corpus import load_corpus, read_audio
from voxspace.errors import InputError
from voxspace.metrics import eer
from voxspace.systems import SpeakerVerifier, Voice


@pytest.fixture(scope="module")
def trained(shared):
    corpus = load_corpus(shared / "corpora/arabic-commands")
    held = corpus.table["speaker"].isin(corpus.table["speaker"].unique()[::3])
    training = corpus.select((~held & (corpus.table["phrase"] != "enable")).to_numpy())
    return SpeakerVerifier().fit(training), corpus.table[held], training.table


def trials(model, table, phrase, rate=None):
    rows = table[table["phrase"] == phrase]
    tests = rows[rows["repetition"] > 5]
    audio = [read_audio(path, rate=rate) for path in tests["path"]]
    for speaker, own in rows[rows["repetition"] <= 3].groupby("speaker"):
        yield *model.verify(model.enroll(own["path"], phrase.upper()), audio), tests["speaker"] == speaker


@pytest.mark.parametrize(("phrase", "rate"), [("zoom in", None), ("zoom in", 8000), ("enable", None)])
def test_new_speakers_are_told_apart_at_the_stated_threshold(trained, phrase, rate):
    llrs, accepted, target = map(
        np.concatenate, zip(*trials(trained[0], trained[1], phrase, rate), strict=True)
    )
    assert eer(llrs[target], llrs[~target]) < 0.12
    assert accepted[~target].mean() <= 0.03
    assert accepted[target].mean() > 0.5


def test_a_speaker_of_the_training_corpus_can_enrol(trained):
    _, accepted, target = map(np.concatenate, zip(*trials(trained[0], trained[2], "open"), strict=True))
    assert accepted[target].mean() > 0.8
    assert accepted[~target].mean() <= 0.03


def test_commands_train_enroll_and_verify(tmp_path, voxspace):
    table = load_corpus("demo-speakers").table
    paths = table["path"][
        (table["speaker"] == table["speaker"][0]) & (table["phrase"] == table["phrase"][0])
    ].tolist()
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 8000)
    voxspace("train", "speaker", "demo-speakers", "--out", "model.npz", cwd=tmp_path)
    voxspace("enroll", "model.npz", *paths[:3], "--out", "voice.npz", cwd=tmp_path)
    done = voxspace(
        "verify", "model.npz", "voice.npz", paths[0], table["path"].iloc[-1], "silent.wav", cwd=tmp_path
    )
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [row["accepted"] for row in rows] == ["true", "false", "false"]
    model = SpeakerVerifier.load(tmp_path / "model.npz")
    assert float(rows[0]["score"]) == pytest.approx(
        model.verify(model.enroll(paths[:3]), paths[0])[0][0], abs=1e-3
    )
    assert (
        "No speech in silent.wav"
        in voxspace("enroll", "model.npz", "silent.wav", "--out", "v", cwd=tmp_path, status=2).stderr
    )
    voxspace("enroll", "model.npz", paths[0], "--out", "model.npz", cwd=tmp_path, status=2)
    Voice("another", None, {}).save(tmp_path / "voice.npz")
    assert (
        "another model"
        in voxspace("verify", "model.npz", "voice.npz", paths[0], cwd=tmp_path, status=2).stderr
    )


def test_too_few_speakers_are_refused():
    corpus = load_corpus("demo-speakers")
    with pytest.raises(InputError, match="four speakers or more"):
        SpeakerVerifier().fit(corpus.select(np.arange(54)))


@pytest.mark.parametrize(
    ("change", "message"), [({"phrase": ""}, "Add a phrase column"), ({"duration": 61}, "60 s .*: adam/")]
)
def test_unnamed_and_overlong_phrases_are_refused(change, message):
    corpus = load_corpus("demo-speakers")
    with pytest.raises(InputError, match=message):
        SpeakerVerifier().fit(replace(corpus, table=corpus.table.assign(**change)))
