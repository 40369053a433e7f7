"""The files of a Whisper checkpoint in the hub's format, read without PyTorch."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

Weights = dict[str, np.ndarray]

_LAYER_PARTS = (
    "self_attn.k_proj",
    "self_attn.v_proj",
    "self_attn.q_proj",
    "self_attn.out_proj",
    "self_attn_layer_norm",
    "fc1",
    "fc2",
    "final_layer_norm",
)


def read_config(name: str) -> dict[str, Any]:
    """The sizes of the networks."""
    config = _read_json(name, "config.json")
    if config.get("model_type") != "whisper":
        raise ValueError("its config.json is not that of a Whisper model in the format of transformers")
    if config.get("activation_function", "gelu") != "gelu":
        raise ValueError("its activation function is not Whisper's, gelu")
    return config


def read_language_tokens(name: str) -> dict[str, int]:
    """The token of each language, by its code. An English-only checkpoint has none."""
    try:
        generation = _read_json(name, "generation_config.json")
    except FileNotFoundError:
        return {}
    if not generation.get("is_multilingual", True):
        return {}
    tokens = generation.get("lang_to_id") or {}  # such as <|en|>
    return {token.strip("<|>"): index for token, index in tokens.items()}


def read_weights(name: str, network: str) -> Weights:
    """The float32 weights of the ``encoder`` or the ``decoder``."""
    import ml_dtypes  # noqa: F401 - it teaches numpy bfloat16
    from safetensors import SafetensorError, safe_open

    weights = {}
    for path in _weight_files(name):
        try:
            with safe_open(path, "numpy") as file:
                for key in file.keys():  # noqa: SIM118 - it is not a dict
                    owner, _, part = key.removeprefix("model.").partition(".")
                    if owner == network:
                        weights[part] = file.get_tensor(key).astype(np.float32, copy=False)
                    elif owner == "proj_out" and network == "decoder":
                        weights[key] = file.get_tensor(key).astype(np.float32, copy=False)
        except SafetensorError as error:
            raise ValueError(f"{path.name} is damaged ({error})") from error
    return weights


def encoder_digest(weights: Weights, n_layers: int) -> str:
    """The SHA-256 that saved models hold. The order is that of the parameters in transformers."""
    layers = [f"layers.{layer}.{part}" for layer in range(n_layers) for part in _LAYER_PARTS]
    parts = ["conv1", "conv2", "embed_positions", *layers, "layer_norm"]
    keys = [f"{part}.{kind}" for part in parts for kind in ("weight", "bias")]
    return sha256(weights[key] for key in keys if key in weights)


def sha256(arrays: Iterable[np.ndarray]) -> str:
    """The digest of some arrays' bytes."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _weight_files(name: str) -> list[Path]:
    try:
        return [_path(name, "model.safetensors")]
    except FileNotFoundError as no_single_file:
        try:
            shards = _read_json(name, "model.safetensors.index.json")["weight_map"].values()
        except FileNotFoundError:
            raise no_single_file from None
        return [_path(name, shard) for shard in sorted(set(shards))]


def _read_json(name: str, file: str) -> Any:
    return json.loads(_path(name, file).read_bytes())


def _path(name: str, file: str) -> Path:
    """A file in the folder `name`, or else from the hub, which is asked only for what has not been downloaded."""
    if Path(name).is_dir():
        path = Path(name, file)
        if not path.is_file():
            raise FileNotFoundError(f"it has no {file}")
        return path
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError

    try:
        known = try_to_load_from_cache(name, file)
        if known is None:
            known = hf_hub_download(name, file)
    except HFValidationError:
        raise ValueError("it is neither a folder nor a name on the hub") from None
    except RemoteEntryNotFoundError:
        known = None
    except FileNotFoundError as error:  # which must not pass for a file that the checkpoint lacks
        raise ConnectionError(f"{file} has not been downloaded, and the hub cannot be reached") from error
    if not isinstance(known, str):
        raise FileNotFoundError(f"it has no {file}")
    return Path(known)
