"""Whisper's encoder on ONNX Runtime, for audio of any length up to 30 s."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from voxspace.features.detector import onnx_session
from voxspace.systems.language.whisper_files import Weights

RATE = 16000
_FRAME = 400
_HOP = 160
_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators


class Encoder:
    """A network for each layer, so that every layer's states can be read, and no graph passes ONNX's 2 GB.

    With `int8`, the layers' matrix products are in 8 bits. Threads may share an encoder.
    """

    def __init__(self, weights: Weights, config: dict[str, Any], int8: bool) -> None:
        self._n_mels = weights["conv1.weight"].shape[1]
        self._positions = weights["embed_positions.weight"]
        self._stem = _stem(_Graph(weights, "", int8))
        graphs = (_Graph(weights, f"layers.{layer}.", int8) for layer in range(config["encoder_layers"]))
        self._layers = [_layer(graph, config["encoder_attention_heads"]) for graph in graphs]
        self.gain = weights["layer_norm.weight"]
        self.offset = weights["layer_norm.bias"]

    def states(self, samples: np.ndarray, depth: float = 1.0) -> Iterator[np.ndarray]:
        """The (n_frames, width) states of each of the lowest `depth` of the layers, each frame standardised.

        The last of all the layers, times `gain` and plus `offset`, is the encoder's output.
        """
        (x,) = self._stem.run(None, {"x": log_mel(samples, self._n_mels)[None]})
        x = x + self._positions[: x.shape[1]]
        n_layers = max(1, round(depth * len(self._layers)))
        for layer in self._layers[:n_layers]:
            x, standardised = layer.run(None, {"x": x})
            yield standardised[0]


def log_mel(samples: np.ndarray, n_mels: int) -> np.ndarray:
    """Whisper's (n_mels, n_frames) spectrogram."""
    samples = np.asarray(samples, np.float32)
    at_least_a_frame = np.pad(samples, (0, max(0, _FRAME - len(samples))))
    centred = np.pad(at_least_a_frame, _FRAME // 2, mode="reflect")
    frames = sliding_window_view(centred, _FRAME)[::_HOP][:-1]
    taper = np.hanning(_FRAME + 1)[:-1].astype(np.float32)
    power = np.abs(fft.rfft(frames * taper)) ** 2
    logs = np.log10(np.maximum(_mel_filters(n_mels) @ power.T, 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


@cache
def _mel_filters(n_mels: int) -> np.ndarray:
    """Triangles of equal area on Slaney's scale, which is linear up to 15 mels, or 1 kHz, and then logarithmic."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / log_step, n_mels + 2)
    edges = 1000 * np.where(mels < 15, mels / 15, np.exp(log_step * (mels - 15)))
    hz = fft.rfftfreq(_FRAME, 1 / RATE)
    heights = 2 / (edges[2:] - edges[:-2])
    return np.array([np.interp(hz, edges[k : k + 3], [0, heights[k], 0]) for k in range(n_mels)], np.float32)


class _Graph:
    """An ONNX graph with the input ``x``, built from the weights whose names begin with `prefix`."""

    def __init__(self, weights: Weights, prefix: str, int8: bool) -> None:
        self._weights = weights
        self._prefix = prefix
        self._int8 = int8
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Apply an operator to arrays and to earlier results, and name its result."""
        from onnx import helper

        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        result = f"result{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def parameters(self, part: str) -> tuple[np.ndarray, np.ndarray]:
        """The weight and the bias of a part. The keys of attention have no bias."""
        weight = self._weights[f"{self._prefix}{part}.weight"]
        if part.endswith("k_proj"):
            return weight, np.zeros(len(weight), np.float32)
        return weight, self._weights[f"{self._prefix}{part}.bias"]

    def linear(self, x: str, part: str) -> str:
        weight, bias = self.parameters(part)
        product = self._int8_product(x, weight) if self._int8 else self.add("MatMul", x, weight.T)
        return self.add("Add", product, bias)

    def session(self, *outputs: str) -> Any:
        from onnx import TensorProto, helper

        x, *results = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("x", *outputs)
        ]
        graph = helper.make_graph(self._nodes, "whisper", [x], results, self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return onnx_session(
            helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()
        )

    def _int8_product(self, x: str, weight: np.ndarray) -> str:
        """Each frame gets a scale of its own. With one for all, a few huge states would triple the error."""
        tiny = np.array(1e-20, np.float32)
        steps = np.abs(weight).max(axis=1) / 127 + tiny
        integers = np.rint(weight.T / steps).astype(np.int8)
        zeros = np.zeros(len(steps), np.int8)
        peaks = self.add("Add", self.add("ReduceMax", self.add("Abs", x), axes=[-1]), tiny)
        scaled = self.add("Div", x, peaks)
        product = self.add("DynamicQuantizeMatMul", scaled, integers, steps, zeros, domain=_RUNTIME)
        return self.add("Mul", product, peaks)

    def _constant(self, array: np.ndarray) -> str:
        from onnx import numpy_helper

        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def _stem(graph: _Graph) -> Any:
    """From a spectrogram to half as many frames."""
    x = "x"
    for part, stride in [("conv1", 1), ("conv2", 2)]:
        convolved = graph.add("Conv", x, *graph.parameters(part), pads=[1, 1], strides=[stride])
        x = graph.add("Gelu", convolved, domain=_RUNTIME)
    return graph.session(graph.add("Transpose", x, perm=[0, 2, 1]))


def _layer(graph: _Graph, n_heads: int) -> Any:
    """From states to the next, as they are and standardised."""
    normed = graph.add("LayerNormalization", "x", *graph.parameters("self_attn_layer_norm"))
    projections = [graph.linear(normed, f"self_attn.{role}_proj") for role in "qkv"]
    attended = graph.add("MultiHeadAttention", *projections, num_heads=n_heads, domain=_RUNTIME)
    x = graph.add("Add", "x", graph.linear(attended, "self_attn.out_proj"))

    gain, offset = graph.parameters("final_layer_norm")
    normed = graph.add("LayerNormalization", x, gain, offset)
    hidden = graph.add("Gelu", graph.linear(normed, "fc1"), domain=_RUNTIME)
    x = graph.add("Add", x, graph.linear(hidden, "fc2"))
    return graph.session(x, graph.add("LayerNormalization", x, np.ones_like(gain)))
