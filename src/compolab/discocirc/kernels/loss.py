"""Losses on the overlaps of a story with its right and its wrong assertion."""

import numpy as np

from compolab.compiling import compiled

LOSSES = ("log", "contrast", "softmax", "logistic")
LOG, CONTRAST_LOSS, SOFTMAX, LOGISTIC = range(4)
CONTRAST = 8.0
TINY = 1e-12  # keeps the loss finite when an overlap is exactly zero


@compiled
def overlap_loss(right: float, wrong: float, kind: int) -> tuple[float, float, float]:
    """The loss numbered `kind`, and its slopes in the right and the wrong overlap.

    "log" and "contrast" see only the overlaps' ratio, and need them not to be negative.
    "logistic" is the cross-entropy of their softmax. "softmax" is Duneau's: the cross-entropy of
    the softmax of their softmax.
    """
    if kind in (SOFTMAX, LOGISTIC):
        lead = right - wrong
        doubt = 1 / (1 + np.exp(min(lead, 700.0)))
        if kind == LOGISTIC:
            return max(-lead, 0.0) + np.log1p(np.exp(-abs(lead))), -doubt, doubt
        slope = 2 * doubt * (1 - doubt) / (1 + np.exp(1 - 2 * doubt))
        return np.log1p(np.exp(2 * doubt - 1)), -slope, slope
    total = right + wrong + 2 * TINY
    if kind == LOG:
        return np.log(total / (right + TINY)), 1 / total - 1 / (right + TINY), 1 / total
    margin = (right - wrong) / total
    slope = -CONTRAST / (1 + np.exp(CONTRAST * margin)) / total
    return np.log1p(np.exp(-CONTRAST * margin)), slope * (1 - margin), -slope * (1 + margin)
