"""From a language model of format version 1, which held classes and attributes by name, to `SavedLanguageModel`.

What version 1 left to constants is written out here, so that no change of a default can change its answers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from voxspace.systems.saved_front import front_from_v1

State = dict[str, Any]

_FRAMES = {
    "modulations": {"kind": "modulations", "order": 12, "n_terms": 8, "step": 2},
    "shifted deltas": {"kind": "shifted deltas", "spread": 1, "step": 3, "n_blocks": 7},
}
_WHISPER_DETECTOR = {
    "n_ceps": 1,
    "window": 0.025,
    "shift": 0.01,
    "n_mels": None,
    "fmin": 0,
    "fmax": None,
    "c0": False,
    "warp": 1.0,
    "min_speech": 0.04,
    "min_gap": 0.15,
}
# Version 1 had no trained detector. Its models were trained on whole clips, so only longer gaps are cut for them.
_FINDER = {
    "onset": 0.5,
    "offset": 0.3,
    "min_evidence": 0.025,
    "firm_evidence": 0.2,
    "max_pause": 5.0,
    "max_sound": 2.0,
    "loud_db": -10.0,
    "unlike_speech": 0.15,
    "purity": 0.9,
    "burst_db": 3.0,
    "reach": 0.5,
    "hangover": 2.5,
}


def from_v1(model: State) -> State:
    """The fields of `SavedLanguageModel`."""
    return {
        "heard": None,
        "other": None,
        "system": model["system"] if isinstance(model["system"], str) else None,
        "checkpoint": model["checkpoint"],
        "skip_bad": model["skip_bad"],
        "languages": np.asarray(model["classes_"]).tolist(),
        "notes": model["notes_"],
        "held_out_error": model["held_out_error_"],
        "scale": model["scale_"],
        "finder": _FINDER,
        "front": _part(model["front_"]),
        "encoder": None if model["encoder_"] is None else _part(model["encoder_"]),
        "classifier": _part(model["classifier_"]),
    }


def _part(part: State) -> State:
    name = part["$object"]
    if name not in _PARTS:
        return {"kind": name}  # which the schema refuses by name
    return _PARTS[name](part)


def _cepstra(front: State) -> State:
    return {"kind": "cepstra", "cepstra": front_from_v1(front)}


def _warps(front: State) -> State:
    return {"kind": "warps", "cepstra": front_from_v1(front["base"]), "warps": front["warps"]}


def _whisper(front: State) -> State:
    return {
        "kind": "whisper",
        "checkpoint": front["whisper"]["name"],
        "digest": front["whisper"]["weights"],
        "decoder_digest": None,
        "int8": False,
        "depth": front["depth"],
        "detector": front_from_v1({"rate": front["rate"], **_WHISPER_DETECTOR}),
    }


def _ubm(ubm: State) -> State:
    return {
        "weights": ubm["weights_"],
        "means": ubm["means_"],
        "variances": ubm["variances_"],
        "centre": ubm["centre_"],
    }


def _supervectors(encoder: State) -> State:
    return {
        "kind": "supervectors",
        "frames": _FRAMES[encoder["frames"]],
        "most_gaussians": encoder["n_gaussians"],
        "relevance": encoder["relevance"],
        "visits": encoder["visits"],
        "ubm": _ubm(encoder["ubm_"]),
    }


def _ivectors(encoder: State) -> State:
    return {
        "kind": "i-vectors",
        "frames": _FRAMES["shifted deltas"],
        "seed": encoder["seed"],
        "ubm": _ubm(encoder["extractor_"]["ubm_"]),
        "variability": encoder["extractor_"]["components_"],
    }


def _top_layers(encoder: State) -> State:
    return {"kind": "top layers", "share": 1 / 3, "decoder": False}


def _ridge(ridge: State) -> State:
    return {"kind": "ridge", "penalty": ridge["penalty"], "mean": ridge["mean_"], "weights": ridge["coef_"]}


def _svm(svm: State) -> State:
    projection = dict(svm["projection"])
    projection["kind"] = projection.pop("$object").lower()
    return {
        "kind": "svm",
        # A projection that had been fitted before it went into the design also has attributes that end in _.
        "projection": {name: value for name, value in projection.items() if not name.endswith("_")},
        "mean": svm["mean_"],
        "length": None,
        "unit_mean": svm["centre_"],
        "directions": svm["components_"],
        "projected_mean": np.zeros(len(svm["components_"])),
        "projected_length": None,
        "weights": svm["coef_"][:, :-1],
        "offsets": svm["coef_"][:, -1],
        "evidence": None,
    }


def _hmms(classifier: State) -> State:
    system = classifier["system"]
    has_tfpc = system["components"] is not None
    discarded = system["discarded"] and has_tfpc
    filter = None
    if has_tfpc:
        filter = {
            "kind": "tfpc",
            "order": system["order"],
            "components": np.array(system["components"]).tolist(),
        }
    elif system["order"] != 0:
        filter = {"kind": "deltas", "order": system["order"]}
    return {
        "kind": "hmms",
        "filter": filter,
        "n_ceps": system["n_ceps"],
        "vad": system["vad"],
        "discarded": discarded,
        "hmm": {
            "n_states": system["n_states"],
            "n_mixtures": system["n_mixtures"],
            "max_iter": system["max_iter"],
            "tol": 1e-3,
            "random_state": system["seed"],
            "variance_floor": 1e-3,
        },
        "models": [_hmm(model, discarded) for model in classifier["models_"]],
    }


def _hmm(model: State, discarded: bool) -> State:
    hmm = model["hmm"]
    return {
        "filter": None if model["tfpc"] is None else _tfpc(model["tfpc"], discarded),
        "start": hmm["startprob_"],
        "transitions": hmm["transmat_"],
        "weights": hmm["weights_"],
        "means": hmm["means_"],
        "variances": hmm["variances_"],
        "centre": hmm["centre_"],
    }


def _tfpc(tfpc: State, discarded: bool) -> State:
    spectrum = {"values": tfpc["spectrum_"], "vectors": tfpc["basis_"], "kept": tfpc["indices_"]}
    return {"mean": tfpc["mean_"], "rows": tfpc["components_"], "spectrum": spectrum if discarded else None}


_PARTS: dict[str, Callable[[State], State]] = {
    "FrontEnd": _cepstra,
    "WarpedFront": _warps,
    "WhisperFront": _whisper,
    "Supervectors": _supervectors,
    "IVectors": _ivectors,
    "WhisperStates": _top_layers,
    "DualRidge": _ridge,
    "ProjectedSVM": _svm,
    "Recognisers": _hmms,
}
