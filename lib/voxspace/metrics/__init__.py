"""Error measures and their intervals."""

from voxspace.metrics.classification import cavg, class_error_estimate, identification_rate, mean_class_error
from voxspace.metrics.intervals import Bootstrap, Estimate, verdict

__all__ = [
    "Bootstrap",
    "Estimate",
    "cavg",
    "class_error_estimate",
    "identification_rate",
    "mean_class_error",
    "verdict",
]
