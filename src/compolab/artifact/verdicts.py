"""The rules that turn a 95% interval into a verdict. docs/verdicts.md states them for readers."""

import math
from collections.abc import Sequence

REPLICATED, PARTLY, INCONCLUSIVE, NOT_REPLICATED, NOT_COMPARABLE = VERDICTS = (
    "replicated",
    "partly",
    "inconclusive",
    "not replicated",
    "not comparable",
)
# So that 0.82 is within 0.02 of 0.80, whichever way the floats round.
ROUNDING = 1e-12


def verdict_above(interval: Sequence[float], bound: float) -> str:
    """Replicated if the whole interval is above the bound, and not if none of it is.

    An interval that holds the bound is inconclusive, and so is a single run, which has none.

    >>> verdict_above((0.1, -0.02, 0.22), 0)
    'inconclusive'
    """
    mean, low, high = interval
    if math.isnan(mean):
        return NOT_COMPARABLE
    if low > bound:
        return REPLICATED
    return NOT_REPLICATED if high <= bound else INCONCLUSIVE


def verdict_below(interval: Sequence[float], bound: float) -> str:
    """As `verdict_above`, the other way up.

    >>> verdict_below((0.02, 0.01, 0.03), 0.05)
    'replicated'
    """
    mean, low, high = interval
    return verdict_above((-mean, -high, -low), -bound)


def verdict_near(interval: Sequence[float], reported: float, tolerance: float) -> str:
    """Replicated if the whole interval is within tolerance, and not if none of it is.

    >>> verdict_near((0.75, 0.70, 0.80), reported=0.81, tolerance=0.02)
    'inconclusive'
    """
    reach = tolerance + ROUNDING
    return weakest(
        verdict_above(interval, reported - reach), verdict_below(interval, reported + reach)
    )


def verdict_share(interval: Sequence[float]) -> str:
    """For what a paper saw in one model, from the share of runs that show the same.

    Replicated if most do, partly if some do but fewer than half, and not if none does.

    >>> verdict_share((0.2, 0.08, 0.39))
    'partly'
    """
    verdict = verdict_above(interval, 0.5)
    if interval[0] == 0:
        return NOT_REPLICATED if verdict == NOT_REPLICATED else INCONCLUSIVE
    return PARTLY if verdict == NOT_REPLICATED else verdict


def weakest(*verdicts: str) -> str:
    """The verdict on a claim that needs all its parts to hold.

    >>> weakest("replicated", "inconclusive")
    'inconclusive'
    """
    return max(verdicts, key=VERDICTS.index)
