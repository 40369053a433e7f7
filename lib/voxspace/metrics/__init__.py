"""Error measures and their intervals."""

from voxspace.metrics.classification import cavg, class_error_estimate, identification_rate, mean_class_error
from voxspace.metrics.detection import cllr, det_curve, eer, min_dcf
from voxspace.metrics.intervals import Bootstrap, Estimate
from voxspace.metrics.trials import TrialBootstrap
from voxspace.metrics.verdicts import Claim, judge, verdict

__all__ = [
    "Bootstrap",
    "Claim",
    "Estimate",
    "TrialBootstrap",
    "cavg",
    "class_error_estimate",
    "cllr",
    "det_curve",
    "eer",
    "identification_rate",
    "judge",
    "mean_class_error",
    "min_dcf",
    "verdict",
]
