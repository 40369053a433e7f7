"""Simulated recording conditions, and simulated sounds that are not speech.

A condition is a function `(samples, rate, rng) -> samples` of one channel, whose settings are keywords that
`functools.partial` fixes. It gives new float32 samples at the same rate, and as many, unless it adds a sound.
A sound is a function `(seconds, rate, rng) -> samples`, with a root mean square of one.
"""

import io
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft

Condition = Callable[[np.ndarray, int, Generator], np.ndarray]
Sound = Callable[[float, int, Generator], np.ndarray]

COLOURS = {"white": 0.0, "pink": 0.5, "brown": 1.0}  # amplitude falls as frequency to this power
CODECS = {
    "opus": ("ogg", "libopus", 16000),
    "mp3": ("mp4", "libmp3lame", 16000),
    "mu-law": ("wav", "pcm_mulaw", 8000),
}


def noise(
    samples: np.ndarray, rate: int, rng: Generator, *, snr: float = 15, colour: str = "pink"
) -> np.ndarray:
    """Add white, pink or brown noise, `snr` dB below the power of the whole recording."""
    added = hiss(len(samples) / rate, rate, rng, colour=colour)
    return (samples + added * samples.std() * _gain(-snr)).astype(np.float32)


def band_pass(
    samples: np.ndarray, rate: int, rng: Generator, *, low: float = 300, high: float = 3400
) -> np.ndarray:
    """Keep the band from `low` to `high` Hz. Each edge is 100 Hz wide, and `low=0` makes a low-pass filter."""

    def response(hertz: np.ndarray) -> np.ndarray:
        inside = high - hertz
        if low > 0:
            inside = np.minimum(inside, hertz - low)
        return (1 + np.sin(np.pi * np.clip(inside / 100, -0.5, 0.5))) / 2

    return _filtered(samples, rate, response)


def resampled(samples: np.ndarray, rate: int, rng: Generator, *, via: int = 8000) -> np.ndarray:
    """Resample to `via` Hz and back."""
    there = soxr.resample(samples.astype(np.float32), rate, via)
    return _of_length(soxr.resample(there, via, rate), len(samples))


def telephone(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """The band from 300 to 3400 Hz, by way of 8 kHz."""
    return resampled(band_pass(samples, rate, rng), rate, rng)


def equaliser(
    samples: np.ndarray, rate: int, rng: Generator, *, depth: float = 6, tilt: float = 0
) -> np.ndarray:
    """Raise or lower each octave at random by up to `depth` dB, and by `tilt` dB for each octave above 1 kHz."""
    octaves = np.arange(-4, 5)
    decibels = rng.uniform(-depth, depth, len(octaves)) + tilt * octaves

    def response(hertz: np.ndarray) -> np.ndarray:
        return _gain(np.interp(np.log2(np.maximum(hertz, 1) / 1000), octaves, decibels))

    return _filtered(samples, rate, response)


def reverberation(
    samples: np.ndarray, rate: int, rng: Generator, *, rt60: float = 0.5, drr: float = 3
) -> np.ndarray:
    """Add echoes that fall by 60 dB in `rt60` seconds, with `drr` dB less energy than the direct sound."""
    times = _times(rt60, rate)
    echoes = rng.standard_normal(len(times)) * _gain(-60 * times / rt60)
    echoes[times < 0.002] = 0
    impulse = echoes * _gain(-drr) / np.linalg.norm(echoes)
    impulse[0] = 1
    impulse /= np.linalg.norm(impulse)
    size = fft.next_fast_len(len(samples) + len(impulse), real=True)
    return _of_length(fft.irfft(fft.rfft(samples, size) * fft.rfft(impulse, size), size), len(samples))


def codec(
    samples: np.ndarray, rate: int, rng: Generator, *, name: str = "opus", bit_rate: int = 12000
) -> np.ndarray:
    """Encode and decode as "opus" or "mp3" at `bit_rate` bits a second, or as "mu-law" at 8 kHz."""
    import av

    container, encoder, coded_rate = CODECS[name]
    source = np.clip(soxr.resample(samples.astype(np.float32), rate, coded_rate), -1, 1)
    frame = av.AudioFrame.from_ndarray(source[None], format="flt", layout="mono")
    frame.sample_rate = coded_rate
    frame.pts = 0
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream: Any = output.add_stream(encoder, rate=coded_rate, layout="mono", bit_rate=bit_rate)
        output.mux(stream.encode(frame) + stream.encode(None))
    file.seek(0)
    resampler = av.AudioResampler("flt", "mono", rate)
    with av.open(file, "r", format=container) as coded:
        frames = [part for whole in [*coded.decode(audio=0), None] for part in resampler.resample(whole)]
    return _of_length(np.concatenate([part.to_ndarray()[0] for part in frames]), len(samples))


def clipping(samples: np.ndarray, rate: int, rng: Generator, *, decibels: float = 12) -> np.ndarray:
    """Amplify until the peak is `decibels` above full scale, and clip there."""
    peak = np.abs(samples).max() or 1.0
    return np.clip(samples * _gain(decibels) / peak, -1, 1).astype(np.float32)


def offset(samples: np.ndarray, rate: int, rng: Generator, *, by: float = 0.1) -> np.ndarray:
    """Add a constant: a DC offset."""
    return (samples + by).astype(np.float32)


def with_sound(
    samples: np.ndarray,
    rate: int,
    rng: Generator,
    *,
    sound: Sound,
    seconds: float = 0.2,
    gap: float = 0.1,
    level: float = 0,
    after: bool = False,
) -> np.ndarray:
    """Put a sound before the recording, or `after` it, `gap` seconds apart and `level` dB above it in power."""
    added = sound(seconds, rate, rng) * samples.std() * _gain(level)
    parts = [added, silence(gap, rate, rng), samples]
    if after:
        parts.reverse()
    return np.concatenate(parts).astype(np.float32)


def silence(seconds: float, rate: int, rng: Generator) -> np.ndarray:
    """Zeros."""
    return np.zeros(round(seconds * rate), np.float32)


def hiss(seconds: float, rate: int, rng: Generator, *, colour: str = "white") -> np.ndarray:
    """White, pink or brown noise, whose spectrum is flat below 20 Hz."""
    white = rng.standard_normal(round(seconds * rate))
    return _unit(_filtered(white, rate, lambda hertz: np.maximum(hertz, 20) ** -COLOURS[colour]))


def hum(seconds: float, rate: int, rng: Generator) -> np.ndarray:
    """Mains hum at 50 or 60 Hz, with harmonics."""
    return _unit(_note(_times(seconds, rate), rng.choice([50, 60]), rate))


def beep(seconds: float, rate: int, rng: Generator) -> np.ndarray:
    """One steady tone between 500 and 2500 Hz."""
    return _unit(_tones(_times(seconds, rate), [rng.uniform(500, 2500)]))


def chime(seconds: float, rate: int, rng: Generator) -> np.ndarray:
    """A struck bell that dies away."""
    times = _times(seconds, rate)
    partials = rng.uniform(400, 900) * np.array([1, 2, 2.76, 4.07])
    return _unit(_tones(times, list(partials)) * np.exp(-4 * times / seconds))


def tap(seconds: float, rate: int, rng: Generator) -> np.ndarray:
    """A knock on the microphone: a click and a thump."""
    times = _times(seconds, rate)
    click = rng.standard_normal(len(times)) * np.exp(-times / 0.005)
    thump = _tones(times, [rng.uniform(80, 300)]) * np.exp(-times / 0.02)
    return _unit(click + thump)


def ringing(seconds: float, rate: int, rng: Generator) -> np.ndarray:
    """North America's ringing tone: two seconds in every six."""
    times = _times(seconds, rate)
    return _unit(np.where(times % 6 < 2, _tones(times, [440, 480]), 0))


def busy_tone(seconds: float, rate: int, rng: Generator) -> np.ndarray:
    """North America's busy tone: half of every second."""
    times = _times(seconds, rate)
    return _unit(np.where(times % 1 < 0.5, _tones(times, [480, 620]), 0))


def dtmf(seconds: float, rate: int, rng: Generator) -> np.ndarray:
    """Random keys of a telephone, five a second."""
    times = _times(seconds, rate)
    key = (times * 5).astype(int)
    rows = rng.choice([697, 770, 852, 941], key[-1] + 1)
    columns = rng.choice([1209, 1336, 1477], key[-1] + 1)
    return _unit(np.where(times % 0.2 < 0.1, _tones(times, [rows[key], columns[key]]), 0))


def music(seconds: float, rate: int, rng: Generator) -> np.ndarray:
    """A random plucked tune on a pentatonic scale, over a slower bass."""
    times = _times(seconds, rate)
    scale = 2 ** (np.array([0, 2, 4, 7, 9, 12]) / 12)
    beat = rng.uniform(0.2, 0.4)
    played = np.zeros(len(times))
    for lowest, length in ((330, beat), (110, 4 * beat)):
        number = (times / length).astype(int)
        pitches = lowest * rng.choice(scale, number[-1] + 1)
        since = times - number * length
        played += _note(since, pitches[number], rate) * np.exp(-3 * since / length)
    return _unit(played)


def _gain(decibels: Any) -> Any:
    return 10 ** (decibels / 20)


def _times(seconds: float, rate: int) -> np.ndarray:
    return np.arange(round(seconds * rate)) / rate


def _tones(times: np.ndarray, pitches: Sequence[Any]) -> np.ndarray:
    return np.sum([np.sin(2 * np.pi * pitch * times) for pitch in pitches], axis=0)


def _note(times: np.ndarray, pitch: Any, rate: int) -> np.ndarray:
    """Up to six harmonics, each weaker than the one before."""
    harmonics = [number for number in range(1, 7) if number * np.max(pitch) < rate / 2]
    return np.sum([_tones(times, [number * pitch]) / number for number in harmonics], axis=0)


def _unit(samples: np.ndarray) -> np.ndarray:
    return (samples / np.sqrt(np.mean(samples**2))).astype(np.float32)


def _of_length(samples: np.ndarray, length: int) -> np.ndarray:
    return np.pad(samples[:length], (0, max(length - len(samples), 0))).astype(np.float32)


def _filtered(samples: np.ndarray, rate: int, response: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply a gain to each frequency, with no delay. The padding keeps the end from ringing into the start."""
    size = fft.next_fast_len(len(samples) + rate // 10, real=True)
    spectrum = fft.rfft(samples, size) * response(fft.rfftfreq(size, 1 / rate))
    return _of_length(fft.irfft(spectrum, size), len(samples))
