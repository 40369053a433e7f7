"""Putting one recording's condition on another, against doing the same to its samples."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import dct

from voxspace.corpus import read_audio
from voxspace.features import conditions, deltas
from voxspace.resources import bundled
from voxspace.systems.speaker.decisions import decide
from voxspace.systems.speaker.gates import Outcome
from voxspace.systems.speaker.spectrum import Spectrum
from voxspace.systems.speaker.verifier import FRONTS

FRONT = FRONTS[8000]


def take(condition=None):
    samples, rate = read_audio(bundled("data", "demo", "prompts/en/allison/conf-onlyperson.wav"))
    rng = np.random.default_rng(0)
    samples = np.pad(samples, 8000) + rng.normal(0, 1e-4, len(samples) + 16000)
    return FRONT(condition(samples, rate, rng) if condition else samples)


@pytest.mark.parametrize("condition", [conditions.noise, conditions.telephone])
def test_a_spectrum_given_a_condition_is_as_clear_as_the_samples_given_it(condition):
    clean, degraded = take().spectrum, take(condition).spectrum
    imitation = clean.like(degraded, FRONT.full)
    assert (
        np.abs(imitation.clarity - degraded.clarity).mean()
        < np.abs(clean.clarity - degraded.clarity).mean() / 2
    )


def test_frames_are_the_floored_cepstra_beside_their_deltas():
    power = np.exp(np.random.default_rng(0).normal(-4, 4, (30, 44))).astype(np.float32)[::-1]
    logs = np.log(power + 1e-4 + 2e-4 * power.mean(axis=1, keepdims=True, dtype=float))
    cepstra = dct(logs, norm="ortho")[:, 1:9]
    expected = np.hstack([cepstra, deltas(cepstra, 3)])[::2]
    np.testing.assert_allclose(Spectrum(power, power[0]).frames(range(1, 9)), expected, atol=1e-4)


def test_clipping_noise_and_a_narrow_band_are_told_from_a_clean_take():
    def signs(found):
        return found.spectrum.clipped, found.noisy, found.spectrum.empty.sum() >= 5

    assert signs(take()) == (False, False, False)
    assert signs(take(conditions.clipping)) == (True, False, False)
    assert signs(take(partial(conditions.noise, snr=5))) == (False, True, False)
    assert signs(take(conditions.telephone)) == (False, False, True)


ratios = st.floats(-30, 30)


@given(speaker=ratios, wording=ratios, fused=ratios, clean=st.booleans())
def test_no_fused_ratio_carries_a_degraded_trial_or_a_wrong_phrase(speaker, wording, fused, clean):
    decision = decide(Outcome(speaker, wording, clean, None), fused, trained=2, asked=2)
    assert decision.score >= 2 if decision.accepted else decision.score <= 2
    if wording < 0 or speaker < (-0.001 if clean else 2):
        assert not decision.accepted
