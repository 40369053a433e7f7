import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

from voxspace.corpus import load_corpus, read_audio
from voxspace.errors import InputError
from voxspace.experiments.evaluation import SpeakerEvaluation
from voxspace.features import conditions
from voxspace.metrics import eer
from voxspace.systems import SpeakerVerifier, Voice
from voxspace.systems.speaker.fusion import Calibration, Scored
from voxspace.systems.speaker.scorers import Cohort


@pytest.fixture(scope="module")
def arabic(shared):
    """A model, the items of ten speakers whom it has not heard, and its training items."""
    corpus = load_corpus(shared / "corpora/arabic-commands")
    table = corpus.table
    held = table["speaker"].isin(table["speaker"].unique()[::3])
    training = corpus.select((~held & (table["phrase"] != "enable") & (table["repetition"] <= 7)).to_numpy())
    return SpeakerVerifier().fit(training), table[held], table[~held]


@pytest.fixture(scope="module")
def demo():
    """The demo corpus with five speakers marked as test, and a model of the rest."""
    corpus = load_corpus("demo-speakers")
    held = corpus.table["speaker"].isin(corpus.table["speaker"].unique()[::3])
    corpus = replace(corpus, table=corpus.table.assign(split=np.where(held, "test", "train")))
    return corpus, SpeakerVerifier().fit(corpus)


def error_rates(model, table, first_test, rate=None):
    """The EER, misses and false accepts when takes 1 to 3 enrol, and those from `first_test` on are tested."""
    outcomes = []
    for phrase, rows in table.groupby("phrase"):
        tests = rows[rows["repetition"] >= first_test]
        audio = [read_audio(path, rate=rate) for path in tests["path"]]
        for speaker, own in rows[rows["repetition"] <= 3].groupby("speaker"):
            llrs, accepted = model.verify(model.enroll(own["path"], phrase.upper()), audio)
            outcomes.append((llrs, accepted, tests["speaker"] == speaker))
    llrs, accepted, target = map(np.concatenate, zip(*outcomes, strict=True))
    return eer(llrs[target], llrs[~target]), np.mean(~accepted[target]), np.mean(accepted[~target])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("phrase", "rate", "most_eer", "most_misses"),
    [("zoom in", None, 0.025, 0.06), ("zoom in", 8000, 0.06, 0.12), ("enable", None, 0.025, 0.18)],
)
def test_new_speakers_are_told_apart_at_the_stated_threshold(arabic, phrase, rate, most_eer, most_misses):
    model, unheard, _ = arabic
    equal, misses, false_accepts = error_rates(model, unheard[unheard["phrase"] == phrase], 6, rate)
    assert equal <= most_eer
    assert misses <= most_misses
    assert false_accepts <= 0.02


def one_room(samples, rate, rng):
    return conditions.reverberation(samples, rate, np.random.default_rng(0))


def beep_first(samples, rate, rng):
    return np.concatenate([0.1 * conditions.beep(0.2, rate, rng), samples])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("enrolment", "test", "most_misses"),
    [
        (None, None, 15),
        (beep_first, beep_first, 15),
        (None, conditions.offset, 15),
        (conditions.telephone, conditions.telephone, 35),
        (conditions.noise, conditions.noise, 35),
        (conditions.clipping, conditions.clipping, 35),
        (one_room, one_room, 35),
        (None, conditions.noise, 50),
    ],
)
def test_the_stated_rate_holds_in_every_condition(arabic, shared, enrolment, test, most_misses):
    model, unheard, _ = arabic
    n_takes = 6 if test else 10  # 2% of wrong phrases takes hundreds of trials to measure
    wrong_phrases = 0 if test else 14
    rows = unheard[(unheard["phrase"] != "enable") & (unheard["repetition"] <= n_takes)].index
    corpus = load_corpus(shared / "corpora/arabic-commands").select(rows)
    found = SpeakerEvaluation(
        model, corpus, enrolment=enrolment, test=test, wrong_phrases=wrong_phrases
    ).measures()
    assert found["False accepts (%)"].value <= 3
    assert found["Misses (%)"].value <= most_misses
    if wrong_phrases:
        assert found["Wrong phrases accepted (%)"].value <= 2


@pytest.mark.slow
def test_another_rate_changes_decisions_and_no_score_and_survives_saving(arabic, tmp_path):
    model, unheard, _ = arabic
    takes = unheard["path"][unheard["phrase"] == "open"]
    voice = model.enroll(takes[:3], "open")
    model.save(tmp_path / "model.npz")
    voice.save(tmp_path / "voice.npz")
    loaded = SpeakerVerifier.load(tmp_path / "model.npz"), Voice.load(tmp_path / "voice.npz")
    scores, usual = model.verify(voice, takes[3:])
    assert scores[usual].min() > scores[~usual].max()
    counts = []
    for rate in (1e-9, 0.01, 0.9):
        again, accepted = loaded[0].verify(loaded[1], takes[3:], false_accept=rate)
        np.testing.assert_allclose(again, scores, atol=1e-4)
        counts.append(accepted.sum())
    assert counts[0] < counts[1] == usual.sum() < counts[2]


@pytest.mark.slow
def test_a_speaker_of_the_training_corpus_is_accepted_on_new_takes(arabic):
    model, _, heard = arabic
    _, misses, false_accepts = error_rates(model, heard[heard["phrase"] == "open"], first_test=8)
    assert misses <= 0.15
    assert false_accepts <= 0.02


@pytest.mark.slow
def test_commands_train_enroll_and_verify_takes_that_neither_has_seen(demo, tmp_path, voxspace):
    corpus, model = demo
    corpus.table[["path", "speaker", "phrase", "split"]].to_csv(tmp_path / "manifest.csv", index=False)
    phrase = corpus.table["phrase"][0]
    unheard = corpus.table[(corpus.table["split"] == "test") & (corpus.table["phrase"] == phrase)]
    own = unheard["speaker"] == unheard["speaker"].iloc[0]
    enrolments = unheard["path"][own & (unheard["repetition"] <= 3)].tolist()
    targets = unheard["path"][own & (unheard["repetition"] > 3)].tolist()
    impostors = unheard["path"][~own].tolist()
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 8000)

    voxspace("train", "speaker", "manifest.csv", "--out", "model.npz", cwd=tmp_path)
    voxspace("enroll", "model.npz", *enrolments, "--phrase", phrase, "--out", "voice.npz", cwd=tmp_path)
    done = voxspace("verify", "model.npz", "voice.npz", *targets, *impostors, "silent.wav", cwd=tmp_path)
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [row["accepted"] for row in rows] == ["true"] * 3 + ["false"] * 25
    expected, _ = model.verify(model.enroll(enrolments, phrase), targets + impostors)
    assert [float(row["score"]) for row in rows[:-1]] == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_commands_refuse_silence_overwriting_the_model_and_another_models_voice(demo, tmp_path, voxspace):
    corpus, model = demo
    model.save(tmp_path / "model.npz")
    take = corpus.table["path"][0]
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 8000)
    replace(model.enroll(take), model="another").save(tmp_path / "voice.npz")

    def refusal(*arguments):
        return voxspace(*arguments, cwd=tmp_path, status=2).stderr

    assert "No speech in silent.wav" in refusal("enroll", "model.npz", "silent.wav", "--out", "v")
    assert "another model" in refusal("verify", "model.npz", "voice.npz", take)
    before = (tmp_path / "model.npz").read_bytes()
    refusal("enroll", "model.npz", take, "--out", "model.npz")
    assert (tmp_path / "model.npz").read_bytes() == before


@pytest.mark.slow
def test_items_marked_as_test_leave_no_trace_in_a_saved_model(demo, tmp_path):
    corpus, model = demo
    held = corpus.table["split"] == "test"
    clips = [corpus.clips[0] if is_test else clip for is_test, clip in zip(held, corpus.clips, strict=True)]
    model.save(tmp_path / "first.npz")
    SpeakerVerifier().fit(replace(corpus, items=clips)).save(tmp_path / "second.npz")
    with np.load(tmp_path / "first.npz") as first, np.load(tmp_path / "second.npz") as second:
        np.testing.assert_equal(dict(first), dict(second))


@pytest.mark.parametrize("n_speakers", [3, 5])
def test_s_norm_follows_its_definition(n_speakers):
    rng = np.random.default_rng(0)
    speakers = np.arange(13) % n_speakers
    members, enrolments, tests = (rng.normal(size=(n, 4)) for n in (13, 2, 3))

    def standard(score, x):
        scores = pd.Series(members @ x, index=speakers)
        if n_speakers >= 4:
            scores = scores.drop(scores.groupby(level=0).mean().idxmax())
        return (score - scores.mean()) / scores.std(ddof=0)

    cohort = Cohort.of(members[:, None], speakers)
    _, normalised = cohort.normalised(np.inner, members, enrolments, tests)
    expected = [[(standard(e @ t, e) + standard(e @ t, t)) / 2 for t in tests] for e in enrolments]
    np.testing.assert_allclose(normalised, expected)


def test_calibration_recovers_the_true_ratio_and_threshold_of_gaussian_scores():
    rng = np.random.default_rng(0)
    enrolled, tested = np.arange(10), np.arange(4000) % 10
    target = enrolled[:, None] == tested
    useful = np.where(target, 1, -1) + rng.normal(
        size=target.shape
    )  # whose log-likelihood ratio is twice itself
    misleading = np.where(target, -1, 1) + rng.normal(size=target.shape)
    calibration = Calibration.of([Scored(np.array([useful, misleading]), enrolled, tested)], 1, 0.01)
    assert calibration.weights == pytest.approx([2, 0], abs=0.08)
    assert calibration.offset == pytest.approx(0, abs=0.08)
    assert calibration.threshold == pytest.approx(2 * (2.326 - 1), abs=0.15)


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
