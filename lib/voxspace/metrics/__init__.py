"""Error measures and their intervals."""

from voxspace.metrics.classification import cavg, class_error_estimate, identification_rate, mean_class_error
from voxspace.metrics.detection import cllr, det_curve, eer, min_dcf
from voxspace.metrics.intervals import Bootstrap, Estimate, verdict
from voxspace.metrics.trials import TrialBootstrap

__all__ = [
    "Bootstrap",
    "Estimate",
    "TrialBootstrap",
    "cavg",
    "class_error_estimate",
    "cllr",
    "det_curve",
    "eer",
    "identification_rate",
    "mean_class_error",
    "min_dcf",
    "verdict",
]
