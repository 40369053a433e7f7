"""`evaluate` against scripted models whose errors are known, and against the commands that users run."""

import csv
import hashlib
import io
import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner

from voxspace.batch.evaluation import evaluate
from voxspace.batch.evaluation_pages import FILES
from voxspace.cli import main
from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.experiments.evaluation import LanguageEvaluation, SpeakerEvaluation
from voxspace.features import conditions
from voxspace.metrics import cllr, eer
from voxspace.systems import LanguageIdentifier, SpeakerVerifier
from voxspace.systems.heard import heard, were_heard
from voxspace.systems.recordings import samples_of

SAVED = Path(__file__).with_name("saved")


def corpus_of(folder, rows):
    """A manifest of files that each begin with their row's `code`, which the scripted models read."""
    folder.mkdir(exist_ok=True)
    table = pd.DataFrame(rows)
    table["path"] = [f"{number}.wav" for number in table.index]
    for number, code in enumerate(table.pop("code")):
        samples = np.concatenate([code, np.random.default_rng(number).normal(0, 0.1, 800)])
        soundfile.write(folder / f"{number}.wav", samples, 8000, subtype="FLOAT")
    table.to_csv(folder / "manifest.csv", index=False)
    return load_corpus(folder / "manifest.csv")


class Identifier(LanguageIdentifier):
    """The first sample is the probability of English; a negative one is no speech, and 0.5 another language."""

    def __init__(self, trained_on=None):
        self.classes_ = np.array(["en", "fr"])
        self.heard_ = None if trained_on is None else heard(trained_on)

    def predict_with_other(self, audio):
        english = np.array([samples_of(item)[0][0] for item in audio], float)
        english[english < 0] = np.nan
        return np.column_stack([english, 1 - english, english == 0.5])


class Verifier(SpeakerVerifier):
    """The score falls with the distance between first samples; a negative one is refused."""

    def __init__(self, trained_on=None):
        self.false_accept = 0.01
        self.heard_ = None if trained_on is None else heard(trained_on)

    def enroll(self, audio, phrase=None):
        firsts = [samples_of(item)[0][0] for item in audio]
        if min(firsts) < 0:
            raise InputError("No speech in <b>it</b>.")
        return np.mean(firsts)

    def judge_all(self, voices, audio, false_accept=None):
        firsts = [samples_of(item)[0][0] for item in audio]
        return [[self.decide(voice, first) for first in firsts] for voice in voices]

    def decide(self, voice, first):
        if first < 0:
            return SimpleNamespace(score=np.nan, accepted=False, refusal="too noisy")
        score = float(1 - 20 * abs(voice - first))
        return SimpleNamespace(score=score, accepted=score > 0, refusal=None)


def takes(speakers, phrases, repetitions):
    return [
        {"speaker": f"s{speaker:02}", "phrase": phrase, "code": [speaker / 10]}
        for speaker in range(speakers)
        for phrase in phrases
        for _ in range(repetitions)
    ]


@pytest.fixture
def languages(tmp_path):
    given = [("en", 0.9), ("en", 0.8), ("en", 0.3), ("en", -1), ("fr", 0.25), ("fr", 0.4), ("<i>=de", 0.9)]
    rows = [{"language": name, "speaker": f"s{i}", "code": [p]} for i, (name, p) in enumerate(given)]
    return corpus_of(tmp_path / "corpus", rows)


def test_language_figures_are_those_worked_out_by_hand(languages, tmp_path, results, capsys):
    evaluate(Identifier(), languages, tmp_path / "out")
    values = results(tmp_path / "out")["value"]
    assert values["errors", "Mean per-class error (%)", "Value"] == 25
    assert values["errors", "Error over all items (%)", "Value"] == pytest.approx(100 / 3, abs=0.001)
    assert values["languages", "en", "No language"] == 1
    assert values["lacking", "<i>=de", "Mean probability (%)"] == 90
    expected = np.mean([np.mean([10, 20, 30]), np.mean([25, 40])])
    bits = -np.mean([np.log2([0.9, 0.8, 0.3]).mean(), np.log2([0.75, 0.6]).mean()])
    assert values["calibration", "Expected error (%)", "Value"] == pytest.approx(expected, abs=0.001)
    assert values["calibration", "Actual error (%)", "Value"] == pytest.approx(100 / 6, abs=0.001)
    assert values["calibration", "Cross-entropy (bits)", "Value"] == pytest.approx(bits, abs=0.001)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "<i>=de" not in page and "&lt;i&gt;=de" in page
    assert "does not record what it was trained on" in page
    assert f"Given no language (1): {languages.table['id'][3]}" in page
    ledger = json.loads((tmp_path / "out/.voxspace-files.json").read_text())
    assert sorted(ledger["evaluate"]) == sorted(FILES["language"])
    assert capsys.readouterr().out == ""


def test_other_is_an_error_in_the_models_languages_and_right_in_the_rest(tmp_path):
    given = [("en", 0.9), ("en", 0.5), ("fr", 0.1), ("fr", 0.2), ("de", 0.5), ("de", 0.5), ("other", 0.9)]
    rows = [{"language": name, "speaker": f"s{i}", "code": [p]} for i, (name, p) in enumerate(given)]
    result = LanguageEvaluation(Identifier(), corpus_of(tmp_path, rows))
    values = {name: estimate.value for name, estimate in result.measures().items()}
    assert values["Wrongly other (%)"] == values["Mean per-class error (%)"] == 25
    assert values["Mean per-class error, closed-set (%)"] == 0
    assert values["Other languages wrongly accepted (%)"] == pytest.approx(100 / 3)
    assert (result.lacking()["de", "Other"], result.lacking()["other", "Accepted"]) == (2, 1)


def test_training_recordings_are_left_out_or_refused(languages):
    result = LanguageEvaluation(Identifier(languages.select([0, 4])), languages)
    assert list(result.items["speaker"]) == ["s1", "s2", "s3", "s5", "s6"]
    assert "trained on them: 2 of 7" in " ".join(result.corpus.notes)
    with pytest.raises(InputError, match="trained on every test item"):
        LanguageEvaluation(Identifier(languages), languages)
    with pytest.raises(InputError, match="The model has en, fr; the items have <i>=de"):
        LanguageEvaluation(Identifier(), languages.select([6]))


def test_spans_and_channels_reach_the_model_and_are_known_as_parts_of_their_file(tmp_path):
    soundfile.write(tmp_path / "call.wav", np.repeat([[0.1, 0.2], [0.3, 0.4]], 8000, axis=0), 8000, "FLOAT")
    lines = ["path,language,speaker,start,end,channel", "call.wav,en,a,0,1,1", "call.wav,fr,b,1,2,0"]
    (tmp_path / "parts.csv").write_text("\n".join(lines))
    (tmp_path / "whole.csv").write_text("path,language,speaker\ncall.wav,en,a")
    parts, whole = load_corpus(tmp_path / "parts.csv"), load_corpus(tmp_path / "whole.csv")
    assert list(LanguageEvaluation(Identifier(), parts).items["p(en)"]) == pytest.approx([0.2, 0.3])
    assert were_heard(parts, heard(whole))[0].all()
    assert were_heard(whole, heard(parts))[0].all()
    assert np.array_equal(were_heard(parts, heard(parts.select([0]))), [[True, False], [True, True]])


def test_speaker_figures_are_those_worked_out_by_hand(tmp_path, results):
    rows = takes(3, ["one", "two"], 5)
    rows[3]["code"] = [-1]  # s00's test of "one" is refused
    rows[14]["code"] = [0.21]  # s01's test of "one" sounds like s02
    rows[25]["code"] = [-1]  # s02 cannot enrol "two"
    trials = evaluate(Verifier(), corpus_of(tmp_path / "corpus", rows), tmp_path / "out").trials
    assert trials["kind"].value_counts().to_dict() == {"impostor": 24, "target": 12, "wrong phrase": 12}
    values = results(tmp_path / "out")["value"]
    targets, impostors = (trials["score"][trials["kind"] == kind] for kind in ("target", "impostor"))
    expected = {
        "Misses (%)": 100 * 4 / 12,
        "False accepts (%)": 100 / 24,
        "False accepts, of trials not refused (%)": 100 / 18,
        "Wrong phrases accepted (%)": 100 * 8 / 12,
        "Target trials refused (%)": 100 * 3 / 12,
        "EER (%)": 100 * eer(targets.fillna(-99), impostors.fillna(-99)),
        "Cllr": cllr(targets.dropna(), impostors.dropna()),
    }
    assert {name: values["errors", name, "Value"] for name in expected} == pytest.approx(expected, abs=0.001)
    assert values["trials", "Refused: too noisy", "Impostor"] == 2
    assert values["trials", "Refused: the enrolment was refused", "Target"] == 2
    assert "No speech in &lt;b&gt;it" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    ledger = json.loads((tmp_path / "out/.voxspace-files.json").read_text())
    assert sorted(ledger["evaluate"]) == sorted(FILES["speaker"])


def test_conditions_reach_their_own_side_and_refusing_all_is_missing_all(tmp_path):
    corpus = corpus_of(tmp_path, takes(3, ["one"], 2))
    lowered = partial(conditions.offset, by=-1)
    for side, cause in [("test", "too noisy"), ("enrolment", "the enrolment was refused")]:
        result = SpeakerEvaluation(Verifier(), corpus, **{side: lowered})
        assert set(result.trials["refusal"]) == {cause}
        assert result.measures()["Misses (%)"].value == 100
        assert result.measures()["EER (%)"].value == 50


def test_train_enrols_and_test_is_tested_unless_the_model_has_heard_train(tmp_path):
    rows = [row | {"split": "train" if i % 6 >= 2 else "test"} for i, row in enumerate(takes(2, ["one"], 6))]
    corpus = corpus_of(tmp_path, rows)
    ids = corpus.table["id"]
    result = SpeakerEvaluation(Verifier(), corpus)
    assert result.voices["takes"][0] == " | ".join(ids[2:5])
    assert set(result.trials["test"]) == set(ids[[0, 1, 6, 7]])
    result = SpeakerEvaluation(Verifier(corpus.select(corpus.table["split"] == "train")), corpus)
    assert list(result.voices["takes"]) == list(ids[[0, 6]])
    assert "other speech of 2 of the 2 tested speakers" in " ".join(result.corpus.notes)


def test_a_copy_of_an_enrolment_is_no_test(tmp_path):
    corpus_of(tmp_path, takes(2, ["one"], 5))
    (tmp_path / "4.wav").write_bytes((tmp_path / "0.wav").read_bytes())
    result = SpeakerEvaluation(Verifier(), load_corpus(tmp_path / "manifest.csv"))
    assert (result.trials["kind"] == "target").sum() == 3


def test_a_test_meets_a_bounded_number_of_voices(tmp_path):
    trials = SpeakerEvaluation(Verifier(), corpus_of(tmp_path, takes(45, ["one"], 2))).trials
    assert trials["test"].value_counts().tolist() == [15] * 45


@pytest.mark.parametrize("taken", ["report.html", "scores/items.csv", "figures"])
def test_other_files_are_kept_and_noticed_before_the_corpus_is_read(tmp_path, taken):
    path = tmp_path / taken
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine")
    with pytest.raises(InputError, match=taken):
        evaluate(Identifier(), "no such corpus", tmp_path)
    assert path.read_text() == "mine"


def test_mistakes_are_named(languages, tmp_path):
    out = tmp_path / "out"
    language, speaker = SAVED / "v1-language-classic.npz", SAVED / "v1-speaker.npz"
    for arguments, cause in [
        ([SAVED / "v1-voice.npz", "demo-speakers", "--out", out], "Give a language or speaker model"),
        ([language, "demo-languages", "--out", out, "--false-accept", 0.1], "setting of speaker models"),
        ([speaker, "demo-speakers", "--out", out, "--false-accept", 1], "between 0 and 1"),
        ([speaker, "japanese-vowels", "--out", out], "evaluated on audio"),
        ([speaker, tmp_path / "corpus/manifest.csv", "--out", out], "which phrase"),
        ([language, tmp_path / "corpus", "--out", tmp_path / "corpus/report"], "lies in the corpus"),
    ]:
        done = CliRunner().invoke(main, ["evaluate", *map(str, arguments)])
        assert done.exit_code == 2 and cause in done.stderr, done.output


def manifest_of(name, keep, path, columns):
    table = load_corpus(name).table.query(keep)
    table[["id", "path", "speaker", *columns]].to_csv(path, index=False)
    return table.set_index("id")["path"]


@pytest.mark.slow
def test_a_language_report_holds_what_identify_prints(tmp_path, voxspace):
    model = SAVED / "v1-language-classic.npz"
    paths = manifest_of("demo-languages", "speaker in ['adam', 'f1']", tmp_path / "list.csv", ["language"])
    voxspace("evaluate", model, tmp_path / "list.csv", "--out", tmp_path / "out")
    items = pd.read_csv(tmp_path / "out/scores/items.csv")
    printed = pd.read_csv(io.StringIO(voxspace("identify", model, *paths[items["id"]]).stdout))
    assert list(items["decided"]) == list(printed["language"])
    np.testing.assert_allclose(items["probability"], printed["probability"], atol=1e-4)
    run = json.loads((tmp_path / "out/provenance.json").read_text())["runs"][0]
    assert run["parameters"]["model_sha256"] == hashlib.sha256(model.read_bytes()).hexdigest()


@pytest.mark.slow
def test_a_speaker_report_holds_what_verify_prints(tmp_path, voxspace):
    corpus = load_corpus("demo-speakers")
    model = tmp_path / "model.npz"
    speakers = corpus.table["speaker"]
    SpeakerVerifier().fit(corpus.select(speakers.isin(speakers.unique()[3:9]))).save(model)
    keep = f"speaker in {list(speakers.unique()[:4])} and phrase == phrase.iloc[0]"
    paths = manifest_of("demo-speakers", keep, tmp_path / "list.csv", ["phrase"])
    rate = ["--false-accept", 0.05]
    done = voxspace("evaluate", model, tmp_path / "list.csv", "--out", tmp_path / "out", *rate)
    assert f"trained on them: {len(paths) // 4} of {len(paths)} items" in done.stderr
    voice = pd.read_csv(tmp_path / "out/scores/voices.csv").iloc[0]
    enrolments = paths[voice["takes"].split(" | ")]
    voxspace("enroll", model, *enrolments, "--phrase", voice["phrase"], "--out", tmp_path / "voice.npz")
    trials = pd.read_csv(tmp_path / "out/scores/trials.csv").query("enrolled == @voice.speaker")
    soundfile.write(tmp_path / "silence.wav", np.zeros(16000), 16000)
    tests = [*paths[trials["test"]], tmp_path / "silence.wav"]
    done = voxspace("verify", model, tmp_path / "voice.npz", *tests, *rate)
    printed = pd.read_csv(io.StringIO(done.stdout))[:-1]
    assert list(trials["accepted"]) == list(printed["accepted"])
    np.testing.assert_allclose(trials["score"], printed["score"], atol=1e-3)
    assert list(csv.reader(done.stdout.splitlines()))[-1] == [str(tests[-1]), "", "false"]
    assert f"{tests[-1]}: " in done.stderr
