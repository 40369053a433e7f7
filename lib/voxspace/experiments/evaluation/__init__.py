"""A trained model on labelled recordings, applied only as its users apply it."""

from voxspace.experiments.evaluation.language import LanguageEvaluation
from voxspace.experiments.evaluation.speaker import SpeakerEvaluation

__all__ = ["LanguageEvaluation", "SpeakerEvaluation"]
