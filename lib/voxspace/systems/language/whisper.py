"""A Whisper checkpoint: its encoder's pooled states, and its own detection of language."""

import hashlib
import math
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from voxspace.errors import InputError
from voxspace.storage.cache import cached

RATE = 16000
WINDOW = 30 * RATE  # the most that the encoder takes at once
_loading = threading.Lock()


@dataclass(frozen=True)
class Whisper:
    """A checkpoint, by its name on the hub or its folder, and the digest of its encoder's weights."""

    name: str
    weights: str

    @classmethod
    def named(cls, name: str) -> Self:
        """Load a checkpoint, downloading it if need be."""
        _, _, weights = _load(name)
        return cls(name, weights)

    def parts(self) -> tuple[Any, Any]:
        """The model and its feature extractor."""
        with _loading:
            model, extractor, weights = _load(self.name)
        if weights != self.weights:
            raise InputError(f"The Whisper checkpoint {self.name} has changed since this model was trained.")
        return model, extractor

    def pooled_states(self, samples: np.ndarray, depth: float = 1.0) -> np.ndarray:
        """The (n_layers, 2, width) means and deviations over time, in the lowest `depth` of the layers.

        The audio is not padded to 30 s, which is most of the saving over `languages`.
        """
        parts = np.array_split(samples, math.ceil(len(samples) / WINDOW))
        moments = np.mean([self._moments(part, depth) for part in parts], axis=0)
        means = moments[:, 0]
        variances = np.maximum(moments[:, 1] - means**2, 0)
        return np.stack([means, np.sqrt(variances)], axis=1)

    def _moments(self, samples: np.ndarray, depth: float) -> list[list[np.ndarray]]:
        """Each layer's mean state and mean squared state, over at most 30 s."""
        model, extractor = self.parts()
        import torch
        from torch.nn.functional import gelu, layer_norm

        encoder = model.model.encoder
        n_layers = max(1, round(depth * len(encoder.layers)))
        mel = extractor(samples, sampling_rate=RATE, padding="longest", return_tensors="pt").input_features
        moments = []
        with torch.inference_mode():
            x = gelu(encoder.conv1(mel))
            x = gelu(encoder.conv2(x)).transpose(1, 2)
            x = x + encoder.embed_positions.weight[: x.shape[1]]
            for layer in encoder.layers[:n_layers]:
                x = layer(x, None)
                states = layer_norm(x[0], x.shape[-1:]).numpy()
                moments.append([states.mean(axis=0), np.square(states).mean(axis=0)])
        return moments

    @property
    def codes(self) -> list[str]:
        """The languages that the checkpoint can name. An English-only one has none."""
        model, _ = self.parts()
        return [token.strip("<|>") for token in getattr(model.generation_config, "lang_to_id", {})]

    def language_logits(self, samples: np.ndarray) -> np.ndarray:
        """A logit for each of `codes`, from one step of the decoder on the unpadded states."""
        model, extractor = self.parts()
        import torch
        from torch.nn.functional import gelu

        encoder = model.model.encoder
        start = torch.tensor([[model.generation_config.decoder_start_token_id]])
        tokens = list(model.generation_config.lang_to_id.values())
        logits = []
        for part in np.array_split(samples, math.ceil(len(samples) / WINDOW)):
            mel = extractor(part, sampling_rate=RATE, padding="longest", return_tensors="pt").input_features
            with torch.inference_mode():
                x = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).transpose(1, 2)
                x = x + encoder.embed_positions.weight[: x.shape[1]]
                for layer in encoder.layers:
                    x = layer(x, None)
                step = model(encoder_outputs=(encoder.layer_norm(x),), decoder_input_ids=start)
            logits.append(step.logits[0, -1, tokens].numpy())
        return np.mean(logits, axis=0)

    def languages(self, samples: np.ndarray) -> dict[str, float]:
        """The checkpoint's own logit of each language, by its code, on the first 30 s."""
        model, extractor = self.parts()
        import torch

        mel = extractor(samples, sampling_rate=RATE, return_tensors="pt").input_features
        start = torch.tensor([[model.generation_config.decoder_start_token_id]])
        with torch.inference_mode():
            logits = model(mel, decoder_input_ids=start, use_cache=False).logits[0, -1]
        tokens = model.generation_config.lang_to_id  # such as <|en|>
        return {token.strip("<|>"): float(logits[index]) for token, index in tokens.items()}


def own_detection(whisper: Whisper, samples: np.ndarray) -> dict[str, float]:
    """`Whisper.languages`, kept in the cache."""
    return _own_detection(whisper, _decoder_digest(whisper), samples)


@cached
def _own_detection(whisper: Whisper, decoder: str, samples: np.ndarray) -> dict[str, float]:
    """`decoder` is there for the cache's key, since `whisper` stands for the encoder's weights alone."""
    return whisper.languages(samples)


@cache
def _decoder_digest(whisper: Whisper) -> str:
    model, _ = whisper.parts()
    return _digest(model.model.decoder) + model.generation_config.to_json_string()


def _digest(network: Any) -> str:
    weights = hashlib.sha256()
    for tensor in network.parameters():
        weights.update(tensor.detach().contiguous().numpy())
    return weights.hexdigest()


@cache
def _load(name: str) -> tuple[Any, Any, str]:
    try:
        import torch
        from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration, logging
    except ImportError as error:
        raise InputError('Whisper needs its extra. In the checkout, run: pip install ".[whisper]"') from error
    torch.set_num_threads(1)  # clips run side by side instead
    logging.disable_progress_bar()
    try:
        model = WhisperForConditionalGeneration.from_pretrained(
            name, use_safetensors=True, dtype=torch.float32
        )
        extractor = WhisperFeatureExtractor.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the Whisper checkpoint {name}: {str(error).splitlines()[0]}"
        ) from error
    return model.eval(), extractor, _digest(model.model.encoder)
