"""A Whisper checkpoint: its encoder's pooled states, and what its decoder makes of the language."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from voxspace.errors import InputError
from voxspace.systems.language.whisper_decoder import Decoder
from voxspace.systems.language.whisper_encoder import RATE, Encoder
from voxspace.systems.language.whisper_files import (
    encoder_digest,
    read_config,
    read_language_tokens,
    read_weights,
)

WINDOW = 30 * RATE  # the most that the encoder takes at once
_lock = threading.Lock()


class WhisperFeatures(NamedTuple):
    """What Whisper makes of a recording. Where the decoder has not run, the last two are empty.

    Attributes
    ----------
    means : (n_layers, width) array
        The encoder's mean states, each frame standardised first.
    state : (width,) array
        The decoder's state when it names the language.
    logits : (n_codes,) array
        In the order of `Whisper.codes`.
    """

    means: np.ndarray
    state: np.ndarray
    logits: np.ndarray


@dataclass(frozen=True)
class Whisper:
    """A checkpoint, and how it is run.

    Attributes
    ----------
    name : str
        On the hub, or a folder.
    weights : str
        The digest of the encoder's weights.
    decoder : str or None
        That of the decoder's, or None if only the encoder is used.
    int8 : bool
        Whether the encoder multiplies in 8 bits rather than in float32.
    """

    name: str
    weights: str
    decoder: str | None = None
    int8: bool = False

    @classmethod
    def named(cls, name: str, int8: bool = True) -> Self:
        """Load a checkpoint, downloading it if need be."""
        with _loading(name):
            _, weights = _encoder(name, int8)
            decoder = _decoder(name).digest if _tokens(name) else None
        return cls(name, weights, decoder, int8)

    @property
    def codes(self) -> list[str]:
        """The languages that the checkpoint can name. An English-only one has none."""
        if self.decoder is None:
            return []
        with _loading(self.name):
            return list(_tokens(self.name))

    def features(self, samples: np.ndarray, depth: float = 1.0) -> WhisperFeatures:
        """Run the lowest `depth` of the encoder's layers and, after all of them, one step of the decoder.

        The samples are at 16 kHz, and are not padded. More than 30 s are cut into equal windows, and their
        features are averaged.
        """
        n_windows = max(1, math.ceil(len(samples) / WINDOW))
        windows = [self._window_features(window, depth) for window in np.array_split(samples, n_windows)]
        return WhisperFeatures(*(np.mean(values, axis=0) for values in zip(*windows, strict=True)))

    def language_logits(self, samples: np.ndarray) -> np.ndarray:
        """A logit for each of `codes`."""
        if not self.codes:
            raise InputError(
                f"The Whisper checkpoint {self.name} names no languages: it is English-only, or its "
                "generation_config.json lists none. Use one such as openai/whisper-base, or train a model on it."
            )
        return self.features(samples).logits

    def padded_logits(self, samples: np.ndarray) -> np.ndarray:
        """Whisper's own detection: the logits of the first 30 s, padded with silence to that length."""
        first = samples[:WINDOW]
        return self.language_logits(np.pad(first, (0, WINDOW - len(first))))

    def _window_features(self, samples: np.ndarray, depth: float) -> WhisperFeatures:
        encoder, decoder = self._networks()
        means = []
        for states in encoder.states(samples, depth):
            means.append(states.mean(axis=0))
        if decoder is None or depth < 1:
            nothing = np.empty(0, np.float32)
            return WhisperFeatures(np.array(means), nothing, nothing)
        state = decoder.state(states * encoder.gain + encoder.offset)
        return WhisperFeatures(np.array(means), state, decoder.languages @ state)

    def _networks(self) -> tuple[Encoder, Decoder | None]:
        with _loading(self.name):
            encoder, weights = _encoder(self.name, self.int8)
            decoder = None if self.decoder is None else _decoder(self.name)
        if weights != self.weights or (decoder is not None and decoder.digest != self.decoder):
            raise InputError(f"The Whisper checkpoint {self.name} has changed since this model was trained.")
        return encoder, decoder


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Let one thread load at a time, and explain a failure."""
    try:
        with _lock:
            yield
    except ImportError as error:
        raise InputError('Whisper needs its extra. In the checkout, run: pip install ".[whisper]"') from error
    except KeyError as error:
        raise InputError(f"Cannot load the Whisper checkpoint {name}: it lacks {error}.") from error
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot load the Whisper checkpoint {name}: {cause}") from error


@cache
def _encoder(name: str, int8: bool) -> tuple[Encoder, str]:
    config = read_config(name)
    weights = read_weights(name, "encoder")
    return Encoder(weights, config, int8), encoder_digest(weights, config["encoder_layers"])


@cache
def _decoder(name: str) -> Decoder:
    return Decoder(read_weights(name, "decoder"), read_config(name), _tokens(name))


@cache
def _tokens(name: str) -> dict[str, int]:
    return read_language_tokens(name)
