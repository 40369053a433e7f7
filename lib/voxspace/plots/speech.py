"""Pictures of one clip."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from voxspace.features import Utterance
from voxspace.features.vad import threshold, two_gaussians
from voxspace.plots.style import COLOURS


def spectrogram(ax: Axes, samples: np.ndarray, rate: int) -> Axes:
    """Power by time and frequency, over 70 dB."""
    image = ax.specgram(samples + 1e-7, NFFT=rate // 40, Fs=rate, noverlap=rate // 50)[3]
    image.set_clim(image.get_clim()[1] - 70, None)
    ax.set(xlabel="Time (s)", ylabel="Frequency (Hz)", title="Spectrogram")
    return ax


def cepstra(ax: Axes, x: np.ndarray, shift: float = 0.01) -> Axes:
    """Each coefficient over time, in units of its own deviation."""
    extent = (0, len(x) * shift, 0.5, x.shape[1] + 0.5)
    deviations = x.std(axis=0)
    scaled = (x - x.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    ax.imshow(scaled.T, origin="lower", aspect="auto", extent=extent, cmap="RdBu_r", vmin=-3, vmax=3)
    ax.set(xlabel="Time (s)", ylabel="Coefficient", title="Mel cepstra")
    return ax


def voice_activity(ax: Axes, utterance: Utterance, shift: float = 0.01) -> Axes:
    """Frame energy with the two Gaussians' means, the threshold, and the frames taken for speech."""
    energy, fit = utterance.energy, two_gaussians(utterance.energy)
    time = np.arange(len(energy)) * shift
    shading: dict = {
        "color": COLOURS[5],
        "alpha": 0.25,
        "linewidth": 0,
        "transform": ax.get_xaxis_transform(),
    }
    ax.fill_between(time, 0, 1, where=utterance.speech.tolist(), label="Speech", **shading)
    ax.plot(time, energy, linewidth=1, label="Energy")
    ax.axhline(threshold(fit), color=COLOURS[1], label="Threshold")
    ax.hlines(fit[1], 0, time[-1], color=COLOURS[6], linestyle=":", linewidth=1, label="Gaussians' means")
    ax.set(xlabel="Time (s)", ylabel="Energy (dB)", title="Voice activity", xlim=(0, time[-1]))
    ax.legend(ncols=4, loc="lower right", bbox_to_anchor=(1, 0.98))
    return ax


def state_path(ax: Axes, states: np.ndarray) -> Axes:
    """An HMM's state at each frame."""
    ax.step(np.arange(len(states)), states, where="mid", linewidth=1)
    ax.set(xlabel="Frame", ylabel="State")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax
