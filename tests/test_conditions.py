"""Each simulated condition does what its settings say."""

from functools import partial

import numpy as np
import pytest
from scipy import signal

from voxspace.features import conditions as c

RATE = 16000
SOUNDS = [c.hiss, c.hum, c.beep, c.chime, c.tap, c.ringing, c.busy_tone, c.dtmf, c.music]
CONDITIONS = [c.noise, c.band_pass, c.telephone, c.equaliser, c.reverberation, c.clipping, c.offset]
CONDITIONS += [partial(c.codec, name=name) for name in c.CODECS]


def rng():
    return np.random.default_rng(0)


def level(samples, low, high):
    hertz, power = signal.welch(samples, RATE, nperseg=1024, detrend=False)
    return 10 * np.log10(power[(hertz >= low) & (hertz < high)].mean())


@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_repeats_and_keeps_the_length_and_its_input(condition, rate):
    samples = 0.1 * c.music(0.3001, rate, rng())
    before = samples.copy()
    changed = condition(samples, rate, rng())
    assert changed.shape == samples.shape and changed.dtype == np.float32
    assert np.array_equal(samples, before) and not np.array_equal(changed, before)
    assert np.array_equal(changed, condition(samples, rate, rng()))
    assert np.isfinite(condition(np.zeros(rate // 4), rate, rng())).all()


@pytest.mark.parametrize(("colour", "slope"), [("white", 0), ("pink", -3), ("brown", -6)])
def test_noise_has_its_level_and_colour(colour, slope):
    samples = 0.1 * c.beep(4, RATE, rng())
    added = c.noise(samples, RATE, rng(), snr=12, colour=colour) - samples
    assert 10 * np.log10(np.mean(samples**2) / np.mean(added**2)) == pytest.approx(12, abs=0.01)
    assert level(added, 2000, 4000) - level(added, 1000, 2000) == pytest.approx(slope, abs=0.4)


def test_filters_have_their_responses():
    white = c.hiss(4, RATE, rng())
    line = c.telephone(white, RATE, rng())
    assert level(line, 400, 3300) == pytest.approx(level(white, 400, 3300), abs=0.1)
    assert max(level(line, 0, 200), level(line, 3600, 8000)) < level(white, 0, 8000) - 50
    tilted = c.equaliser(white, RATE, rng(), depth=0, tilt=-4)
    assert level(tilted, 2000, 4000) - level(tilted, 1000, 2000) == pytest.approx(-4, abs=0.4)


def test_reverberation_has_its_decay_and_ratio():
    energy = c.reverberation(signal.unit_impulse(RATE), RATE, rng(), rt60=0.6, drr=5) ** 2
    assert 10 * np.log10(energy[0] / energy[1:].sum()) == pytest.approx(5, abs=0.01)
    assert 10 * np.log10(energy[1600:].sum() / energy[4800:].sum()) == pytest.approx(20, abs=1)


@pytest.mark.parametrize("name", c.CODECS)
def test_a_codec_adds_no_delay(name):
    samples = 0.1 * c.music(1, RATE, rng())
    likeness = signal.correlate(c.codec(samples, RATE, rng(), name=name, bit_rate=16000), samples)
    assert abs(likeness.argmax() - (RATE - 1)) <= 2
    assert likeness.max() > 0.8 * np.sum(samples**2)


def test_clipping_flattens_what_is_near_the_peak():
    ramp = np.linspace(0, 0.3, 1000)
    assert np.mean(c.clipping(ramp, RATE, rng(), decibels=20) == 1) == pytest.approx(0.9, abs=0.002)


@pytest.mark.parametrize("sound", SOUNDS)
def test_a_sound_is_put_beside_the_recording_at_its_level(sound):
    samples = 0.1 * c.hiss(1, RATE, rng())
    first = c.with_sound(samples, RATE, rng(), sound=sound, seconds=0.5, gap=0.25, level=-20)
    last = c.with_sound(samples, RATE, rng(), sound=sound, after=True)
    assert np.array_equal(first[12000:], samples) and np.array_equal(last[:RATE], samples)
    assert np.sqrt(np.mean(first[:8000] ** 2)) == pytest.approx(0.01, rel=0.01)
    assert not first[8000:12000].any()
