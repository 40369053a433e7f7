"""Arithmetic on estimates that may be missing, in which case the reason is passed on."""

from collections.abc import Sequence

from voxspace.metrics.intervals import Estimate

#: A figure, or the reason why it cannot be computed.
Result = Estimate | str


class Withheld(str):
    """The reason why a figure that could be computed is not to be trusted, such as a degenerate fit."""


def minus(first: Result, second: Result) -> Result:
    """The paired difference, or the reason why there is none."""
    if isinstance(first, str):
        return first
    if isinstance(second, str):
        return second
    return first - second


def percent_of(part: Result, whole: Result) -> Result:
    """`part` as a percentage of `whole`, or the reason why there is none."""
    if isinstance(part, str):
        return part
    if isinstance(whole, str):
        return whole
    return 100 * part / whole


def average(results: Sequence[Result]) -> Result:
    """The mean, or the first reason why there is none."""
    estimates = [result for result in results if not isinstance(result, str)]
    if len(estimates) < len(results):
        return next(result for result in results if isinstance(result, str))
    return sum(estimates[1:], estimates[0]) / len(estimates)
