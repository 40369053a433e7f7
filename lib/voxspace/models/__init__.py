"""Generative models of frame sequences."""

from voxspace.models.hmm import ErgodicHMM
from voxspace.models.ivector import IVectorExtractor
from voxspace.models.ubm import UBM

__all__ = ["UBM", "ErgodicHMM", "IVectorExtractor"]
