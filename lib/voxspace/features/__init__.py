"""Frame-level features of speech."""

from voxspace.features.cepstra import log_energy, mfcc
from voxspace.features.dynamics import deltas, shifted_deltas, subtract_mean
from voxspace.features.frontend import FrontEnd, Utterance
from voxspace.features.vad import detect_speech

__all__ = [
    "FrontEnd",
    "Utterance",
    "deltas",
    "detect_speech",
    "log_energy",
    "mfcc",
    "shifted_deltas",
    "subtract_mean",
]
