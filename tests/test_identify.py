"""`identify` on a scripted model whose answers are known, and on Whisper with the bundled prompts."""

import csv
import itertools
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from voxspace.cli import identify as command
from voxspace.cli import main
from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.systems import LanguageIdentifier, WhisperIdentifier
from voxspace.systems.language import open_set, switches
from voxspace.systems.language.calibration import held_out, temperature
from voxspace.systems.language.classifiers import DualRidge
from voxspace.systems.language.designs import Design
from voxspace.systems.recordings import blocks_of

RATE = 8000
LEVELS = {"en": 0.125, "fr": 0.25, "de": 0.5, "": 0.0}


class Scripted(LanguageIdentifier):
    """A language is a constant level, and the model has the first two."""

    def __init__(self, classes=("en", "fr")):
        self.classes_ = np.array(classes)
        self.scale_ = 5.0
        self.other_rule_ = open_set.ScoreRule(seconds=0.1, usual=0.25, slope=20, offset=0)
        self.front_ = SimpleNamespace(rate=RATE)
        self.finder_ = SimpleNamespace(stretches=self.stretches)

    def fit(self):
        return self

    def stretches(self, samples, rate):
        edges = np.flatnonzero(np.diff(samples != 0, prepend=False, append=False))
        return [tuple(pair) for pair in edges.reshape(-1, 2) / rate]

    def _values(self, speech):
        return np.array([np.mean(speech == LEVELS[name]) for name in ("en", "fr")])


def said(*parts):
    return np.concatenate([np.full(seconds * RATE, LEVELS[name], np.float32) for name, seconds in parts])


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "_identifier", lambda *_: Scripted())

    def run(*arguments, status=0):
        done = CliRunner().invoke(main, ["identify", "model", *arguments], catch_exceptions=False)
        assert done.exit_code == status, done.output
        run.stderr = done.stderr
        return [row[:-1] for row in csv.reader(done.stdout.splitlines())][1:]

    return run


def test_other_is_the_default_and_leaves_predict_proba_alone():
    audio = [(said((name, 2)), RATE) for name in ("fr", "de", "")]
    assert Scripted().predict(audio) == ["fr", "other", None]
    assert Scripted().predict(audio, closed_set=True) == ["fr", "en", None]
    np.testing.assert_allclose(Scripted().predict_proba(audio)[1:], [[0.5, 0.5], [np.nan, np.nan]])
    assert Scripted(["en", "other"]).predict(audio) == ["other", "(other)", None]
    assert Scripted().predict_proba([]).shape == (0, 2)


def test_top_rows_are_sorted_and_narrowing_moves_a_language_to_other():
    french = (said(("fr", 2)), RATE)
    rows = list(Scripted().identify(french, top=9))
    assert [row.language for row in rows] == ["fr", "other", "en"]
    assert sum(row.probability for row in rows) == pytest.approx(1)
    (narrowed,) = Scripted().identify(french, languages="en")
    assert (narrowed.language, narrowed.probability) == ("other", pytest.approx(1 - rows[2].probability))
    assert [row[1:3] for row in Scripted().identify(french, languages=["en"], closed_set=True)] == [("en", 1)]
    with pytest.raises(InputError, match="Did you mean fr"):
        Scripted().identify(french, languages="en,French")


def test_folders_manifests_and_channels(run, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "empty").mkdir()
    for name in ("in/a.wav", "in/deep/copy.wav"):
        soundfile.write(name, said(("en", 1)), RATE)
    (tmp_path / "in/bad.wav").write_text("no audio")
    sides = [said(("en", 2), ("fr", 2)), said(("de", 4))]
    soundfile.write("call.wav", np.transpose(sides), RATE)
    expected = [["in/a.wav", "en"], ["in/bad.wav", ""], ["in/deep/copy.wav", "en"], ["empty", ""]]
    assert run("in", "empty", status=2) == expected
    assert run("call.wav", "in/a.wav", "--channel", "1", status=2) == [
        ["call.wav", "other"],
        ["in/a.wav", ""],
    ]
    assert "no channel 1" in run.stderr
    lines = ["path,start,end,channel", "call.wav,0,2,0", "gone.wav,,,", "call.wav,2,4,0", "call.wav,0,2,1"]
    (tmp_path / "list.csv").write_text("\n".join(lines))
    assert run("list.csv", status=2) == [
        ["call.wav#t=0,2&channel=0", "en"],
        ["gone.wav", ""],
        ["call.wav#t=2&channel=0", "fr"],
        ["call.wav#t=0,2&channel=1", "other"],
    ]
    assert run("list.csv", "--segments", status=2)[2][1:] == ["2.00", "4.00", "fr"]
    (tmp_path / "bare.csv").write_text("path\nin/a.wav\nin/deep/copy.wav\n")
    assert run("bare.csv") == [expected[0], expected[2]]


def test_segments_cross_blocks_and_pauses(run):
    soundfile.write("a.wav", said(("", 3), ("en", 50), ("", 20), ("en", 58), ("fr", 70), ("en", 15)), RATE)
    soundfile.write("silent.wav", said(("", 1)), RATE)
    *rows, silent = run("a.wav", "silent.wav", "--segments")
    assert [row[3] for row in rows] == ["en", "fr", "en"]
    times = np.array([row[1:3] for row in rows], float)
    np.testing.assert_allclose(times, [[3, 131], [131, 201], [201, 216]], atol=1.5)
    assert silent == ["silent.wav", "", "", ""]


def test_a_long_file_is_judged_on_all_its_speech_in_bounded_memory(tmp_path):
    samples = said(("en", 400), ("fr", 1400))
    soundfile.write(tmp_path / "long.wav", samples, RATE)
    tracemalloc.start()
    assert Scripted().predict(tmp_path / "long.wav") == ["fr"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < samples.nbytes / 2


@pytest.mark.parametrize("n_samples", [120 * RATE - 2, 120 * RATE - 1, 120 * RATE, 181 * RATE])
def test_blocks_hold_every_sample_once(tmp_path, n_samples):
    samples = np.random.default_rng(0).uniform(-1, 1, n_samples).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    for audio in (tmp_path / "a.wav", (samples, RATE)):
        np.testing.assert_array_equal(np.concatenate(list(blocks_of(audio, RATE))), samples)


@pytest.mark.parametrize("seed", range(10))
def test_runs_are_those_of_the_best_of_all_paths(seed):
    p = np.random.default_rng(seed).dirichlet([0.05] * 3, 4).repeat(2, axis=0)
    paths = np.array(list(itertools.product(range(3), repeat=8)))
    totals = np.log(p + 0.01)[np.arange(8), paths].sum(axis=1) - 5 * np.count_nonzero(np.diff(paths), axis=1)
    starts = 3 * np.flatnonzero(np.diff(paths[totals.argmax()], prepend=-1))
    assert [start for start, _ in switches.runs(switches.windows([(0, 24)]), p)] == list(starts)


def test_the_score_rule_keeps_its_rate_on_new_items_and_foretells_its_acceptance():
    rng = np.random.default_rng(0)
    centres = 3 * np.eye(30)

    def drawn(labels):
        return (centres[labels] + rng.normal(size=(len(labels), 30))).astype(np.float32)

    labels = np.arange(1500) % 6
    x, speakers, rows = drawn(labels), np.arange(1500), []
    left_out = open_set.LeftOut(DualRidge(), labels, speakers, np.ones(1500))

    def visit(fold):
        rows.extend(fold.held_rows)
        left_out.add(fold)

    scores, held = held_out(Design(None, None, DualRidge()), x, x, labels, speakers, visit)
    scale = temperature(scores, held)

    def log_best(scores):
        return scale * scores.max(axis=1) - np.logaddexp.reduce(scale * scores, axis=1)

    rule, errors = left_out.rule(scores, np.array(rows), log_best(scores))
    ridge = DualRidge().fit(x, labels, speakers)
    own, foreign = (ridge.scores(drawn(new)) for new in (labels, labels + 6))
    assert 0.02 < np.mean(rule.log_odds(own, 1.0) > log_best(own)) < 0.07
    accepted = np.mean(rule.log_odds(foreign, 1.0) <= log_best(foreign))
    assert accepted == pytest.approx(errors.wrongly_accepted, abs=0.12)


def test_the_decoder_rule_finds_the_codes_of_dialects_and_of_unknown_languages(monkeypatch):
    monkeypatch.setattr(open_set, "rarity", lambda _: (0.0,) * 20)
    whisper = SimpleNamespace(codes=[f"c{number}" for number in range(20)])
    labels = np.arange(90) % 3
    heard_as = np.where(labels < 2, 4, 7 + np.arange(90) % 2)
    names = np.array(["north", "south", "unknown"])
    rule, errors = open_set.decoder_rule(whisper, names, 10 * np.eye(20)[heard_as], labels, np.zeros(90))
    assert np.flatnonzero(rule.log_odds(10 * np.eye(20)) < 0).tolist() == [4, 7, 8]
    assert errors == (0, pytest.approx(2 / 3))


@pytest.mark.slow
def test_whisper_needs_no_training():
    pytest.importorskip("safetensors")
    prompts = load_corpus("prompts")
    speech = {
        language: np.concatenate([prompts.clips[row].read(16000) for row in rows])
        for language, rows in prompts.table.groupby("language").indices.items()
    }
    english, french = (np.resize(speech[language], 20 * 16000) for language in ("en", "fr"))
    model = WhisperIdentifier("en,ja", "openai/whisper-tiny")
    assert model.predict([(x, 16000) for x in (english, french, 0 * french)]) == ["en", "other", None]
    everything = WhisperIdentifier(checkpoint="openai/whisper-tiny")
    first, second = everything.identify((np.concatenate([english, french]), 16000), segments=True)
    assert (first.language, second.language) == ("en", "fr")
    assert second.start == pytest.approx(20, abs=3)
    arguments = ["identify", "whisper", "--checkpoint", "openai/whisper-tiny", str(prompts.clips[-1].path)]
    assert ",fr,0." in CliRunner().invoke(main, arguments).stdout
    assert "Did you mean ja?" in CliRunner().invoke(main, [*arguments, "--languages", "jp"]).stderr
