"""A Whisper checkpoint: its encoder's pooled states, and its own detection of language."""

import hashlib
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
        return cls(name, _load(name)[2])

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
        model, extractor = self.parts()
        import torch
        from torch.nn.functional import gelu, layer_norm

        encoder, moments = model.model.encoder, []
        layers = encoder.layers[: max(1, round(depth * len(encoder.layers)))]
        for part in np.array_split(samples, -(-len(samples) // WINDOW)):
            mel = extractor(part, sampling_rate=RATE, padding="longest", return_tensors="pt").input_features
            with torch.inference_mode():
                x = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).transpose(1, 2)
                x = x + encoder.embed_positions.weight[: x.shape[1]]
                for layer in layers:
                    x = layer(x, None)
                    states = layer_norm(x[0], x.shape[-1:]).numpy()
                    moments.append([states.mean(axis=0), np.square(states).mean(axis=0)])
        mean, square = np.reshape(moments, (-1, len(layers), 2, x.shape[-1])).mean(axis=0).swapaxes(0, 1)
        return np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0))], axis=1)

    def languages(self, samples: np.ndarray) -> dict[str, float]:
        """The checkpoint's own logit of each language, by its code, on the first 30 s."""
        model, extractor = self.parts()
        import torch

        mel = extractor(samples, sampling_rate=RATE, return_tensors="pt").input_features
        start = torch.tensor([[model.generation_config.decoder_start_token_id]])
        with torch.inference_mode():
            logits = model(mel, decoder_input_ids=start, use_cache=False).logits[0, -1]
        return {token[2:-2]: float(logits[i]) for token, i in model.generation_config.lang_to_id.items()}


@cached
def own_detection(whisper: Whisper, samples: np.ndarray) -> dict[str, float]:
    """`Whisper.languages`, kept in the cache."""
    return whisper.languages(samples)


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
    weights = hashlib.sha256()
    for tensor in model.model.encoder.parameters():
        weights.update(tensor.detach().contiguous().numpy())
    return model.eval(), extractor, weights.hexdigest()
