"""Finding the phrase among other sounds. The expected cuts are known, since each test joins the parts itself."""

import numpy as np
import pytest
import soxr

from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.features import conditions
from voxspace.systems.recordings import samples_of
from voxspace.systems.speaker.isolation import isolate

RATE = 8000
SOUNDS = {"beep": 0.2, "chime": 0.4, "tap": 0.15, "ringing": 1.0, "dtmf": 0.7, "music": 2.0}


@pytest.fixture(scope="module")
def takes():
    return [samples_of(path, RATE)[0] for path in load_corpus("demo-speakers").table["path"][3::31]]


def tight(take):
    blocks = take[: len(take) // 80 * 80].reshape(-1, 80)
    first, last = np.flatnonzero(blocks.std(axis=1) > 0.1 * blocks.std(axis=1).max())[[0, -1]]
    return blocks[first : last + 1].ravel()


def span(part, whole):
    """Where `part` lies in `whole`."""
    peak = np.abs(part).argmax()
    for start in np.flatnonzero(whole == part[peak]) - peak:
        if np.array_equal(whole[start : start + len(part)], part):
            return start, start + len(part)
    raise AssertionError("not a stretch of the recording")


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 48000])
def test_a_clean_take_comes_back_sample_for_sample(takes, rate):
    for take in takes:
        resampled = soxr.resample(take, RATE, rate)
        np.testing.assert_array_equal(isolate(resampled, rate), resampled)


@pytest.mark.parametrize("trimmed", [False, True])
@pytest.mark.parametrize("name", SOUNDS)
def test_sounds_on_both_sides_go_and_the_phrase_stays(takes, name, trimmed):
    rng = np.random.default_rng(0)
    for take in takes:
        take = tight(take) if trimmed else take
        sound = getattr(conditions, name)(SOUNDS[name], RATE, rng) * take.std() * rng.choice([1, 3])
        gap = np.zeros(rng.choice([0, 800, 4000]), np.float32)
        whole = np.concatenate([sound, gap, take, gap, sound]).astype(np.float32)
        start, stop = span(isolate(whole, RATE), whole)
        own = len(sound) + len(gap)
        kept = whole[max(start, own) : min(stop, own + len(take))]
        foreign = np.concatenate([whole[start:own], whole[own + len(take) : stop]])
        assert kept @ kept > 0.95 * (take @ take)
        assert foreign @ foreign < 0.02 * (sound @ sound)


@pytest.mark.parametrize("level", [0, 2e-5, 2e-3])
def test_long_silence_and_hiss_go(takes, level):
    rng = np.random.default_rng(0)
    for take in takes:
        padding = level * conditions.hiss(5, RATE, rng)
        whole = np.concatenate([padding, take, padding])
        kept = isolate(whole, RATE)
        assert len(kept) <= len(take) + RATE
        assert kept @ kept > 0.98 * (take @ take)


def test_an_offset_goes(takes):
    for take in takes:
        np.testing.assert_allclose(isolate(take + 0.1, RATE), take, atol=1e-3)


def test_a_pause_between_words_stays(takes):
    whole = np.concatenate([takes[0], np.zeros(RATE // 2, np.float32), takes[1]])
    np.testing.assert_array_equal(isolate(whole, RATE), whole)


@pytest.mark.parametrize("name", ["noise", "telephone", "clipping", "reverberation"])
@pytest.mark.parametrize("gain", [1, 0.01])
def test_degraded_and_faint_speech_is_kept(takes, name, gain):
    rng = np.random.default_rng(0)
    for take in takes:
        degraded = gain * getattr(conditions, name)(take, RATE, rng)
        kept = isolate(degraded, RATE)
        assert kept @ kept > 0.95 * (degraded @ degraded)


@pytest.mark.parametrize("name", [*SOUNDS, "busy_tone", "hiss", "silence"])
def test_a_sound_alone_is_no_speech(name):
    sound = 0.1 * getattr(conditions, name)(SOUNDS.get(name, 2.0), RATE, np.random.default_rng(0))
    assert isolate(sound, RATE) is None
    assert isolate(np.pad(sound, RATE // 2), RATE) is None


@pytest.mark.parametrize("length", [0, 1, 79, 700])
def test_a_few_samples_are_no_speech(length):
    assert isolate(np.random.default_rng(0).normal(size=length), RATE) is None


@pytest.mark.parametrize("samples", [np.full(8000, np.nan), np.zeros((8000, 2))])
def test_bad_samples_are_refused(samples):
    with pytest.raises(InputError, match="one channel"):
        isolate(samples, RATE)


def test_a_trimmed_word_is_kept_when_the_detector_misses_it(takes, monkeypatch):
    deaf = "voxspace.systems.speaker.isolation.speech_probabilities"
    monkeypatch.setattr(deaf, lambda samples, rate: np.zeros(len(samples) // 512))
    word = tight(takes[0])[: RATE // 2]
    np.testing.assert_array_equal(isolate(word, RATE), word)
    swelling_hiss = np.hanning(len(word)) * conditions.hiss(0.5, RATE, np.random.default_rng(0))
    assert isolate(swelling_hiss, RATE) is None
