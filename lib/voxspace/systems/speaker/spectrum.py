"""A take as mel-band power beside its noise: the form in which one recording's condition is put on another."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from voxspace.features import FrontEnd, Utterance, deltas
from voxspace.storage.jit import njit

STEP = 2  # every second frame is compared, which is four times as fast and no less accurate
_MARGIN = 10  # frames kept beyond each end of the speech
# Power below these floors is hidden, so that a band which a filter has emptied looks the same however it was emptied.
_FLOOR = 1e-4  # as a share of the take's mean power
_FRAME_FLOOR = 2e-4  # as a share of the frame's
_SMOOTHING = 2  # bands: enough to lose the harmonics of a voice, and to keep the edges of a filter
_AUDIBLE = 0.5  # nats above the noise, on average over the bands
_NOISE_FRAMES = 997


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The (n_frames, n_bands) `power` of a phrase, with a mean of about 1, and the (n_bands,) power of its `noise`."""

    power: np.ndarray
    noise: np.ndarray
    clipped: bool = False

    @classmethod
    def of(cls, utterance: Utterance, clipped: bool = False) -> Spectrum:
        """From an utterance with all its cepstra, c0 among them. The noise is that of the quietest frames."""
        logs = fft.idct(utterance.cepstra, norm="ortho")
        power = np.exp(logs)
        quietest = np.argsort(uniform_filter1d(logs.mean(axis=1), 5))[: max(5, len(logs) // 8)]
        first, last = np.flatnonzero(utterance.speech)[[0, -1]]
        phrase = _with_margin(power, first, last)
        level = phrase.mean()
        return cls(phrase / level, power[quietest].mean(axis=0) / level, clipped)

    @cached_property
    def clarity(self) -> np.ndarray:
        """For each band, the logarithm of how far the phrase rises above the noise and the floors."""
        ratio = self.power.mean(axis=0) / (self.noise + _FLOOR + _FRAME_FLOOR)
        return gaussian_filter1d(np.log1p(ratio), _SMOOTHING)

    @cached_property
    def _speech(self) -> np.ndarray:
        """The smoothed logarithm of the mean power without the noise: the voice and the channel together."""
        power = np.maximum(self.power.mean(axis=0) - self.noise, self.noise / 20)
        return gaussian_filter1d(np.log(power + 1e-20), _SMOOTHING)

    @cached_property
    def empty(self) -> np.ndarray:
        """Whether each band lies under the floors, as beyond the edge of a filter or a codec."""
        return self.power.mean(axis=0) < _FLOOR + _FRAME_FLOOR

    @cached_property
    def profile(self) -> np.ndarray:
        """The shape of the mean log spectrum, smoothed: what a filter or a steady noise changes."""
        means = gaussian_filter1d(self._log_power.mean(axis=0), _SMOOTHING)
        return means - means.mean()

    @cached_property
    def _log_power(self) -> np.ndarray:
        floored = _floored(np.ascontiguousarray(self.power))
        return np.log(floored, out=floored)

    def audible(self) -> Spectrum:
        """Without the ends that lie under the noise, but for the usual margin."""
        hidden = self.noise + _FLOOR
        above_noise = np.log((self.power + hidden) / (self.noise + hidden)).mean(axis=1)
        heard = uniform_filter1d(above_noise, 3)
        threshold = min(max(heard.max() / 4, 0), _AUDIBLE, heard.max())
        first, last = np.flatnonzero(heard >= threshold)[[0, -1]]
        return Spectrum(_with_margin(self.power, first, last), self.noise, self.clipped)

    def like(self, other: Spectrum, front: FrontEnd) -> Spectrum:
        """This speech as it would be through the channel of `other`, and in its noise."""
        gain = np.exp(other._speech - self._speech)
        added = np.maximum(other.noise - gain * self.noise, 0)
        power = _mixed(np.ascontiguousarray(self.power), gain, _white_noise(front), added)
        return Spectrum(power, gain * self.noise + added)

    def frames(self, coefficients: range) -> np.ndarray:
        """Those cepstra beside their deltas, at every `STEP`-th frame."""
        cepstra = self._log_power @ _cosines(len(self.noise), coefficients)
        return np.hstack([cepstra[::STEP], deltas(cepstra, 3, step=STEP)])


def shortfall(clarity: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """How far `clarity` falls below what is expected, on average over the bands. Exceeding it makes up for nothing."""
    return np.maximum(expected - clarity, 0).mean(axis=-1)


def _with_margin(power: np.ndarray, first: int, last: int) -> np.ndarray:
    """The frames from `first` to `last` and a margin, as a whole number of steps."""
    kept = power[max(first - _MARGIN, 0) : last + 1 + _MARGIN]
    return kept[: len(kept) - len(kept) % STEP]


@njit(nogil=True, cache=True, fastmath={"reassoc"})
def _floored(power: np.ndarray) -> np.ndarray:
    """The power with both floors added."""
    n_frames, n_bands = power.shape
    floored = np.empty_like(power)
    for frame in range(n_frames):
        total = power.dtype.type(0)
        for band in range(n_bands):
            total += power[frame, band]
        floor = power.dtype.type(_FLOOR + _FRAME_FLOOR * total / n_bands)
        for band in range(n_bands):
            floored[frame, band] = power[frame, band] + floor
    return floored


@njit(nogil=True, cache=True)
def _mixed(power: np.ndarray, gain: np.ndarray, flicker: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """``gain * power + noise * flicker`` in one pass, with `flicker` repeated as often as it takes."""
    mixed = np.empty_like(power)
    for frame in range(len(power)):
        turn = frame % len(flicker)
        for band in range(power.shape[1]):
            mixed[frame, band] = gain[band] * power[frame, band] + noise[band] * flicker[turn, band]
    return mixed


@cache
def _cosines(n_bands: int, coefficients: range) -> np.ndarray:
    return fft.dct(np.eye(n_bands, dtype=np.float32), norm="ortho")[:, coefficients].copy()


@cache
def _white_noise(front: FrontEnd) -> np.ndarray:
    """How the power of steady noise varies from frame to frame in each band, about a mean of 1."""
    n_samples = round((_NOISE_FRAMES + 5) * front.shift * front.rate)
    cepstra = front(np.random.default_rng(0).normal(0, 0.1, n_samples)).cepstra[:_NOISE_FRAMES]
    power = np.exp(fft.idct(cepstra, norm="ortho"))
    return power / power.mean(axis=0)
