"""The trained detector, and the stretches of speech that the language systems hear. Sounds are simulated."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from voxspace.corpus import read_audio
from voxspace.errors import InputError
from voxspace.features import conditions, detector
from voxspace.features.detector import STEP, speech_probabilities
from voxspace.features.stretches import SpeechFinder
from voxspace.resources import bundled
from voxspace.systems import LanguageIdentifier
from voxspace.systems.language.labelled import labelled_speech

RATE = 8000
SPEECH, _ = read_audio(bundled("data", "demo") / "prompts/fr/june/vm-intro.wav", rate=RATE)
SECONDS = len(SPEECH) / RATE
SOUNDS = ["ringing", "busy_tone", "dtmf", "beep", "chime", "music", "hiss", "hum", "tap"]


def sound(name, seconds, decibels=0):
    level = SPEECH.std() * 10 ** (decibels / 20)
    return level * getattr(conditions, name)(seconds, RATE, np.random.default_rng(0))


def version_1(system):
    return LanguageIdentifier.load(Path(__file__).with_name("saved") / f"v1-language-{system}.npz")


@pytest.mark.slow
def test_the_network_is_fed_as_faster_whisper_feeds_it(monkeypatch):
    monkeypatch.setattr(detector, "_gains", lambda steps: np.ones(len(steps), np.float32))
    pieces = soxr.resample(SPEECH, RATE, 16000)[: 60 * 512].reshape(-1, 64)
    pieces[0] = 0
    samples = (pieces - pieces.mean(axis=1, keepdims=True)).ravel()  # no step has an offset to remove
    found = speech_probabilities(samples, 16000)
    from faster_whisper.vad import get_vad_model

    np.testing.assert_allclose(found[:-1], get_vad_model()(samples.copy())[:-1], atol=1e-4)


def test_the_detector_loads_no_recogniser_and_reports_to_nobody():
    code = (
        "import os, sys; os.environ.pop('ORT_DISABLE_TELEMETRY', None);"
        "from voxspace.features.detector import speech_probabilities; speech_probabilities([0.0] * 999, 8000);"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], *sys.modules)"
    )
    disabled, *loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert disabled == "1"
    assert not {"faster_whisper", "ctranslate2", "torch", "transformers"} & set(loaded)


def test_level_offset_rate_and_threads_change_little():
    expected = speech_probabilities(SPEECH, RATE)
    assert len(expected) == np.ceil(SECONDS / STEP)
    assert np.mean(expected > 0.5) > 0.7
    versions = [(SPEECH / 100, RATE), (SPEECH + 0.1, RATE), (soxr.resample(SPEECH, RATE, 44100), 44100)]
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda version: speech_probabilities(*version), versions):
            assert np.abs(found - expected).mean() < 0.02


@pytest.mark.parametrize("samples", [np.zeros((2, 800)), np.full(800, np.nan)])
def test_unusable_samples_are_refused(samples):
    with pytest.raises(InputError, match="one channel"):
        speech_probabilities(samples, RATE)


@pytest.mark.parametrize("name", SOUNDS)
def test_a_sound_alone_gets_no_language(name):
    assert version_1("classic").predict([(sound(name, 6, level), RATE) for level in (6, -40)]) == [None, None]


def test_speech_with_ordinary_pauses_is_untouched():
    pause = sound("hiss", 1.5, -40)
    samples = np.concatenate([pause, SPEECH, pause, SPEECH, pause])
    np.testing.assert_array_equal(SpeechFinder().speech(samples, RATE), samples)


@pytest.mark.parametrize(("name", "decibels"), [("music", 10), ("music", -15), ("hiss", -20), ("hum", 0)])
def test_cuts_fall_where_the_speech_was_put(name, decibels):
    other = sound(name, 6, decibels)
    found = SpeechFinder().stretches(np.concatenate([other, SPEECH, other, SPEECH, other]), RATE)
    expected = [(6, 6 + SECONDS), (12 + SECONDS, 12 + 2 * SECONDS)]
    np.testing.assert_allclose(found, expected, atol=0.25)


def test_a_short_beep_is_cut_out():
    ((start, end),) = SpeechFinder().stretches(np.concatenate([sound("beep", 0.3), SPEECH]), RATE)
    assert start == pytest.approx(0.3, abs=0.07)
    assert end == pytest.approx(0.3 + SECONDS)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["speech", "silence", *SOUNDS]), st.floats(0.01, 4)), max_size=5))
def test_stretches_are_in_order_and_within_the_recording(pieces):
    parts = [
        SPEECH[: int(length * RATE)] if name == "speech" else sound(name, length) for name, length in pieces
    ]
    samples = np.concatenate([SPEECH[:0], *parts])
    edges = np.ravel(SpeechFinder().stretches(samples, RATE))
    assert (np.diff(edges) > 0).all()
    assert ((edges >= 0) & (edges <= len(samples) / RATE)).all()


@pytest.mark.parametrize(
    "system", ["classic", "tfpc", "lfda", pytest.param("whisper", marks=pytest.mark.slow)]
)
def test_sounds_beside_speech_hardly_change_the_answer(system):
    if system == "whisper":
        pytest.importorskip("onnx")
    recordings = [
        SPEECH,
        np.concatenate([sound("music", 10), SPEECH]),
        np.concatenate([sound("hiss", 40, -40), SPEECH]),
        np.concatenate([SPEECH, sound("busy_tone", 6)]),
    ]
    clean, *others = version_1(system).predict_proba([(samples, RATE) for samples in recordings])
    assert np.abs(others - clean).max() < 0.05


def test_a_labelled_item_is_cut_but_never_lost():
    music = sound("music", 6)
    np.testing.assert_array_equal(labelled_speech(music, RATE, SpeechFinder()), music)
    cut = labelled_speech(np.concatenate([music, SPEECH]), RATE, SpeechFinder())
    assert len(cut) == pytest.approx(len(SPEECH), rel=0.05)


def test_a_model_keeps_its_finders_settings(tmp_path):
    model = version_1("classic")
    model.finder_ = SpeechFinder(onset=0.6, max_pause=9)
    model.save(tmp_path / "model.npz")
    assert LanguageIdentifier.load(tmp_path / "model.npz").finder_ == model.finder_
