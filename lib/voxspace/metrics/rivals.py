"""A claim against the best of several rivals, when the same data says which of them is best."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from voxspace.metrics.estimates import Result
from voxspace.metrics.intervals import Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Lead(Estimate):
    """What `lead_over` gives. A verdict rests on `each`, the paired difference from every rival."""

    each: tuple[Estimate, ...] = ()
    is_negated: bool = False

    def __neg__(self) -> Lead:
        return replace(self, values=-self.values, is_negated=not self.is_negated)


def lead_over(rivals: Iterable[Result], error: Result) -> Result:
    """How far `error` lies below the lowest of the rivals' errors, or the reason why that is not known.

    The lower end of its interval is the lowest of the paired differences' lower ends: to lead, a system must be
    shown to beat every rival. To trail, it need only lose to one, so the upper ends are first widened for the
    number of rivals (Bonferroni). The minimum within each resample would find a loser far too often among equals.

    The result holds sorted quantiles and not resamples, so it pairs with no other estimate.

    Examples
    --------
    >>> from voxspace.metrics import Bootstrap
    >>> error = Bootstrap(range(4)).mean([1, 2, 3, 4])
    >>> lead_over([error + 5, error + 2], error)
    2 [2, 2]
    """
    if isinstance(error, str):
        return error
    each = []
    for rival in rivals:
        if isinstance(rival, str):
            return rival
        each.append(rival - error)
    leads = np.array([difference.values for difference in each])
    observed = leads[:, :1]
    deviations = np.sort(leads[:, 1:], axis=1) - observed
    widening = ndtri(0.025 / len(leads)) / ndtri(0.025)
    quantiles = observed + np.where(deviations > 0, widening * deviations, deviations)
    return Lead(np.append(observed.min(), quantiles.min(axis=0)), error.n_groups, each=tuple(each))
