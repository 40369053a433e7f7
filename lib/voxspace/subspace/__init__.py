"""Linear projections: three discriminant analyses of vectors, and TFPC of frame sequences."""

from voxspace.subspace.discriminant import LDA
from voxspace.subspace.lfda import LFDA
from voxspace.subspace.nda import NDA
from voxspace.subspace.tfpc import TFPC

__all__ = ["LDA", "LFDA", "NDA", "TFPC"]
