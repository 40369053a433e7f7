from dataclasses import fields, replace
from itertools import groupby

import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import dct

from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.features import FrontEnd, deltas, detect_speech, log_energy, mfcc, shifted_deltas
from voxspace.features.vad import two_gaussians
from voxspace.protocols.extraction import holds_speech


@pytest.fixture(scope="module")
def speech():
    return load_corpus("prompts").clips[0].read(8000)


@pytest.mark.parametrize("c0", [False, True])
def test_mfcc_matches_librosa(speech, c0):
    emphasised = librosa.effects.preemphasis(speech, coef=0.97)
    bands = librosa.feature.melspectrogram(
        y=emphasised, sr=8000, n_fft=256, hop_length=80, window=np.hamming(256), center=False,
        n_mels=32, htk=True, norm=None,
    )  # fmt: skip
    expected = dct(np.log(bands.T), norm="ortho")[:, 1 - c0 : 14 - c0]
    np.testing.assert_allclose(mfcc(speech, 8000, window=0.032, c0=c0)[1:], expected[1:], atol=5e-3)


def literal_analysis(samples, rate, warp, n_mels):
    """The cepstra from c0 to c12 and the energy, frame by frame in float64."""
    width = round(0.025 * rate)
    n_fft = 2 ** int(np.ceil(np.log2(width)))
    taper = np.hamming(width)
    hz = np.arange(n_fft // 2 + 1) * rate / n_fft
    knee = 0.85 * rate / 2 / max(warp, 1)
    warped = np.interp(hz, [0, knee, rate / 2], [0, knee * warp, rate / 2])
    edges = librosa.mel_frequencies(n_mels + 2, fmax=rate / 2, htk=True)[:, None]
    rising = (warped - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - warped) / (edges[2:] - edges[1:-1])
    triangles = np.maximum(0, np.minimum(rising, falling))
    emphasis = 1 + 0.97**2 - 2 * 0.97 * np.cos(2 * np.pi * hz / rate)
    x = samples.astype(float)
    emphasised = x - 0.97 * np.append(x[0], x[:-1])
    cepstra, energy = [], []
    while len(energy) * (0.01 * rate) + width <= len(x):
        start = round(len(energy) * (0.01 * rate))
        power = np.abs(np.fft.rfft(emphasised[start : start + width] * taper, n_fft)) ** 2
        cepstra.append(dct(np.log(np.maximum(triangles @ power, 1e-12)), norm="ortho")[:13])
        energy.append(10 * np.log10(2 * (power / emphasis)[hz >= 80].sum() / n_fft / (taper @ taper)))
    return cepstra, energy


@pytest.mark.parametrize(
    ("rate", "n_frames", "warp", "n_mels"),
    [
        (8000, 1, 1.0, 32),
        (8000, 515, 0.84, 32),
        (8000, 7, 1.0, 128),  # some bands fall between two frequencies
        (11025, 258, 1.16, 23),
        (22050, 129, 1.0, 32),
        (48000, 132, 1.0, 40),
    ],
)
def test_quiet_frames_among_loud_ones_match_float64(rate, n_frames, warp, n_mels):
    n_samples = round((0.02 + 0.01 * n_frames) * rate)
    level = np.where(np.arange(n_samples) % (0.1 * rate) < 0.05 * rate, 1e-5, 0.3)
    samples = (level * np.random.default_rng(0).normal(size=n_samples)).astype(np.float32)
    cepstra, energy = literal_analysis(samples, rate, warp, n_mels)
    assert len(energy) == n_frames
    np.testing.assert_allclose(mfcc(samples, rate, n_mels=n_mels, c0=True, warp=warp), cepstra, atol=2e-4)
    np.testing.assert_allclose(log_energy(samples, rate), energy, atol=1e-4)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("position", [0, 4321, -1])
@pytest.mark.parametrize("hum_hz", [80, 5000])
def test_one_bad_sample_is_refused(value, position, hum_hz):
    samples = np.random.default_rng(0).normal(0, 0.1, 8200)
    samples[position] = value
    with pytest.raises(InputError, match="NaN or infinity"):
        FrontEnd(hum_hz=hum_hz)(samples)


@given(st.lists(st.sampled_from([0, 0, 1e-7, -1e-7, 0.5, -0.25]), max_size=60), st.integers(1, 6))
def test_only_silence_as_long_as_a_window_is_cut(samples, shortest):
    runs = [(silent, list(run)) for silent, run in groupby(samples, lambda sample: abs(sample) < 1e-6)]
    expected = [sample for silent, run in runs if not silent or len(run) < shortest for sample in run]
    found = FrontEnd(window=shortest / 8000).without_silence(samples)
    np.testing.assert_array_equal(found, np.float32(expected))


def test_loud_audio_appended_leaves_earlier_frames_alone(speech):
    quiet = mfcc(speech / 100, 8000)
    longer = mfcc(np.concatenate([speech / 100, np.ones(4000), speech]), 8000)
    np.testing.assert_allclose(longer[: len(quiet)], quiet, atol=1e-4)


@given(st.integers(1, 12), st.integers(1, 4))
def test_deltas_follow_the_equation(n, q):
    x = np.random.default_rng(n).normal(size=(n, 3))
    at = lambda t: x[min(max(t, 0), n - 1)]  # noqa: E731
    lags = range(1, q + 1)
    expected = [
        sum(k * (at(t + k) - at(t - k)) for k in lags) / (2 * sum(k * k for k in lags)) for t in range(n)
    ]
    np.testing.assert_allclose(deltas(x, q), expected, atol=1e-12)
    np.testing.assert_allclose(deltas(x, q, step=2), expected[::2], atol=1e-12)
    np.testing.assert_array_equal(deltas(x[:, 0], q), deltas(x, q)[:, 0])
    assert deltas(x[:0], q).shape == (0, 3)


def test_shifted_deltas_follow_the_definition():
    x = np.random.default_rng(0).normal(size=(40, 7))
    expected = np.concatenate([x[5 + 3 * i + 1] - x[5 + 3 * i - 1] for i in range(7)])
    np.testing.assert_array_equal(shifted_deltas(x)[5], expected)


def test_two_gaussians_are_recovered():
    rng = np.random.default_rng(0)
    energy = np.concatenate([rng.normal(-60, 2, 3000), rng.normal(-25, 6, 7000)])
    np.testing.assert_allclose(two_gaussians(energy), [[0.3, 0.7], [-60, -25], [2, 6]], rtol=0.05)


def test_vad_drops_bursts_and_fills_gaps():
    level = np.repeat([0.001, 0.1, 0.001, 0.1, 0.001, 0.1, 0.001], [4000, 40, 4000, 4000, 640, 4000, 4000])
    found = detect_speech(level * np.random.default_rng(0).normal(size=len(level)), 8000)
    assert not found[:95].any()
    assert found[102:206].all()
    assert not found[212:].any()


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(8000),
        np.ones(50),
        np.sin(np.arange(8000.0)),
        np.random.default_rng(0).normal(0, 0.1, 8000),
        [],
    ],
    ids=["zeros", "short", "tone", "noise", "empty"],
)
def test_no_speech_is_found_where_there_is_none(samples):
    assert not FrontEnd()(samples).speech.any()


def test_digital_zeros_change_no_frame(speech):
    speech = np.trim_zeros(speech)
    padded = np.concatenate([np.zeros(8000), speech, np.zeros(8000)])
    for plain, other in zip(FrontEnd()(speech), FrontEnd()(padded), strict=True):
        np.testing.assert_array_equal(plain, other)


@pytest.mark.parametrize("samples", [np.full(800, np.nan), np.zeros((800, 2))])
def test_bad_samples_are_refused(samples):
    with pytest.raises(InputError):
        mfcc(samples, 8000)
    with pytest.raises(InputError):
        FrontEnd()(samples)


OTHER_SETTINGS = {
    "taper": "hann",
    "rate": 16000,
    "n_ceps": 5,
    "window": 0.03,
    "shift": 0.02,
    "n_mels": 20,
    "fmin": 200,
    "fmax": 3000,
    "c0": True,
    "warp": 1.1,
    "min_speech": 1.0,
    "min_gap": 0.0,
    "preemphasis": 0.5,
    "silence_db": -50,
    "hum_hz": 500,
    "min_contrast_db": 200,
    "min_level_db": 0,
}


@pytest.mark.parametrize("name", [field.name for field in fields(FrontEnd)])
def test_every_setting_of_the_front_end_is_used(speech, name):
    usual = FrontEnd()(speech)
    changed = FrontEnd(**{name: OTHER_SETTINGS[name]})(speech)
    assert not all(map(np.array_equal, usual, changed, strict=True))


def test_preemphasis_is_the_first_difference_and_leaves_the_energy_alone(speech):
    emphasised = np.append(speech[0], speech[1:] - 0.6 * speech[:-1])
    front = FrontEnd(preemphasis=0.6, silence_db=-300)
    plain = replace(front, preemphasis=0)
    tone = np.sin(np.arange(800.0))
    np.testing.assert_allclose(front(tone).energy, plain(tone).energy, atol=0.05)
    np.testing.assert_allclose(front(speech).cepstra[1:], plain(emphasised).cepstra[1:], atol=5e-3)


def test_several_warps_at_once_equal_each_alone(speech):
    front = FrontEnd(n_mels=24, fmin=100, c0=True)
    warps = [0.84, 1.0, 1.16]
    for warp, together in zip(warps, front.at_warps(speech, warps), strict=True):
        alone = replace(front, warp=warp)(speech)
        assert all(map(np.array_equal, together, alone, strict=True))


@pytest.mark.slow
def test_every_tightly_trimmed_digit_holds_speech(shared):
    corpus = load_corpus(shared / "corpora/fsdd")
    assert holds_speech(corpus, FrontEnd(window=0.032)).all()
