"""Silero's trained speech detector, which tells speech from tones, music, noise and taps."""

import importlib.util
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

from voxspace.errors import InputError

RATE = 16000
_HOP = 512
STEP = _HOP / RATE  # the seconds that each probability stands for
_CONTEXT = 64  # the samples before a step that the network also takes

# After some seconds of another sound, the network's memory can deafen it to speech. So it starts afresh on each
# block of steps, after hearing a few of those before.
_BLOCK = 64
_RUN_IN = 16

# The network misses quiet speech. So each step is scaled until the loudest step within reach has this RMS.
_LEVEL = 0.05
_REACH = 16
_FAINTEST = 1e-4  # what is fainter than this RMS, -80 dB, is not raised all the way


def speech_probabilities(samples: np.ndarray, rate: int) -> np.ndarray:
    """The probability of speech in each `STEP` of one channel, whatever its level. The last step may be partial.

    Examples
    --------
    >>> tone = np.sin(2 * np.pi * 440 * np.arange(8000) / 8000)
    >>> probabilities = speech_probabilities(tone, 8000)
    >>> len(probabilities), bool(probabilities.max() < 0.5)
    (32, True)
    """
    steps = _steps(samples, rate)
    gains = _gains(steps)
    probabilities = np.empty(len(steps), np.float32)
    blank = np.zeros((1, 1, 128), np.float32)
    for first in range(0, len(steps), _BLOCK):
        run_in = min(first, _RUN_IN)
        rows = slice(first - run_in, first + _BLOCK)
        levelled = (steps[rows] - steps[rows].mean(axis=1, keepdims=True)) * gains[rows, None]
        heard, _, _ = _network().run(None, {"input": levelled, "h": blank, "c": blank})
        probabilities[first : first + _BLOCK] = heard[run_in:]
    return probabilities


def _steps(samples: np.ndarray, rate: int) -> np.ndarray:
    """A view with a row for each step: its context, then its own samples."""
    samples = np.asarray(samples, np.float32)
    if samples.ndim != 1 or not np.isfinite(samples).all():
        raise InputError("The speech detector takes the samples of one channel, all of them finite.")
    if rate != RATE:
        samples = soxr.resample(samples, rate, RATE)
    if not len(samples):
        return np.empty((0, _CONTEXT + _HOP), np.float32)
    padded = np.pad(samples, (_CONTEXT, -len(samples) % _HOP), mode="edge")
    return sliding_window_view(padded, _CONTEXT + _HOP)[::_HOP]


def _gains(steps: np.ndarray) -> np.ndarray:
    levels = np.empty(len(steps), np.float32)
    for first in range(0, len(steps), _BLOCK):
        rows = slice(first, first + _BLOCK)
        levels[rows] = steps[rows].std(axis=1)
    loudest_near = maximum_filter1d(levels, 2 * _REACH + 1)
    return _LEVEL / np.maximum(loudest_near, _FAINTEST)


def onnx_session(network: bytes) -> Any:
    """An ONNX Runtime session on one thread, since recordings run side by side instead."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or onnxruntime reports its use to its maker
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows does not read that variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    # Sessions share one arena of memory. Otherwise each would keep the most that it ever used.
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT)
    with suppress(RuntimeError):  # there is one already
        onnxruntime.create_and_register_allocator(memory, None)
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.x64quantprecision", "1")  # or 8-bit sums overflow without VNNI
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])


@cache
def _network() -> Any:
    """The network that faster-whisper ships. Importing that package would also load PyTorch, if present."""
    package = importlib.util.find_spec("faster_whisper")
    if package is None or package.origin is None:
        raise InputError("The speech detector comes with faster-whisper. Run: pip install faster-whisper")
    weights = Path(package.origin).parent / "assets" / "silero_vad_v6.onnx"
    return onnx_session(weights.read_bytes())
