"""The first step of Whisper's decoder, at which it names the language."""

from typing import Any

import numpy as np
from scipy.special import ndtr, softmax

from voxspace.systems.language.whisper_files import Weights, sha256


class Decoder:
    """With one token, the step is a few products of a matrix and a vector, which numpy does as fast as any.

    Attributes
    ----------
    languages : (n_codes, width) array
        Times the state, it gives the logits of `tokens`.
    digest : str
        The SHA-256 of all that the logits depend on.
    """

    def __init__(self, weights: Weights, config: dict[str, Any], tokens: dict[str, int]) -> None:
        embeddings = weights["embed_tokens.weight"]
        self._start = embeddings[config["decoder_start_token_id"]] + weights["embed_positions.weight"][0]
        self._n_layers = config["decoder_layers"]
        self._n_heads = config["decoder_attention_heads"]
        self._weights = {key: weights[key] for key in sorted(weights) if key.startswith("layer")}
        self.languages = weights.get("proj_out.weight", embeddings)[list(tokens.values())]
        self.digest = sha256(
            [self._start, self.languages, np.array(list(tokens), "S"), *self._weights.values()]
        )

    def state(self, encoded: np.ndarray) -> np.ndarray:
        """The last state, given the encoder's (n_frames, width) output."""
        x = self._start
        for number in range(self._n_layers):
            layer = f"layers.{number}"
            # A lone token attends wholly to itself.
            value = self._linear(
                self._normed(x, f"{layer}.self_attn_layer_norm"), f"{layer}.self_attn.v_proj"
            )
            x = x + self._linear(value, f"{layer}.self_attn.out_proj")
            normed = self._normed(x, f"{layer}.encoder_attn_layer_norm")
            x = x + self._attend(normed, encoded, f"{layer}.encoder_attn")
            hidden = self._linear(self._normed(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
            x = x + self._linear(hidden * ndtr(hidden), f"{layer}.fc2")
        return self._normed(x, "layer_norm")

    def _attend(self, x: np.ndarray, encoded: np.ndarray, part: str) -> np.ndarray:
        """The keys' weights are applied to the query, and the values' to the mean frame, rather than to every frame."""
        by_head = (self._n_heads, -1, len(x))
        key_weights = self._weights[f"{part}.k_proj.weight"].reshape(by_head)
        value_weights = self._weights[f"{part}.v_proj.weight"].reshape(by_head)
        queries = self._linear(x, f"{part}.q_proj").reshape(self._n_heads, 1, -1)
        sought = (queries @ key_weights)[:, 0] / queries.shape[-1] ** 0.5
        means = softmax(sought @ encoded.T, axis=1) @ encoded
        values = (value_weights @ means[:, :, None]).ravel() + self._weights[f"{part}.v_proj.bias"]
        return self._linear(values, f"{part}.out_proj")

    def _linear(self, x: np.ndarray, part: str) -> np.ndarray:
        return self._weights[f"{part}.weight"] @ x + self._weights[f"{part}.bias"]

    def _normed(self, x: np.ndarray, part: str) -> np.ndarray:
        standardised = (x - x.mean()) / np.sqrt(x.var() + 1e-5)
        return standardised * self._weights[f"{part}.weight"] + self._weights[f"{part}.bias"]
