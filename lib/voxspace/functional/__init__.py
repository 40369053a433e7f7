"""Feature trajectories as smooth functions of time."""

from voxspace.functional.fpca import FunctionalPCA
from voxspace.functional.smoothing import BasisSmoother

__all__ = ["BasisSmoother", "FunctionalPCA"]
