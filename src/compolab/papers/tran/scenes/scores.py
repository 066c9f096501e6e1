"""How predicted types and links score."""

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from compolab.papers.tran.scenes.boxes import Boxes


def containment(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The share of each box `part` that lies inside `whole`: the RBPOF baseline's score.

    >>> containment(np.array([[0, 0, 2, 2]]), np.array([[1, 0, 9, 9]]))
    array([0.5])
    """
    overlap = np.minimum(part[:, 2:], whole[:, 2:]) - np.maximum(part[:, :2], whole[:, :2])
    return overlap.clip(min=0).prod(axis=1) / (part[:, 2:] - part[:, :2]).prod(axis=1)


def coarse_auc(true: np.ndarray, score: np.ndarray) -> float:
    """The trapezoid area under precision against recall, at thresholds 0.05 apart.

    A threshold that nothing passes counts as recall 0 at the precision of the last one that
    something passed.

    >>> coarse_auc(np.array([True, False]), np.array([0.9, 0.1]))
    1.0
    """
    passed = score >= np.arange(21)[:, None] / 20
    passed = passed[passed.any(axis=1)]
    hits = (passed & true).sum(axis=1)
    precision, recall = hits / passed.sum(axis=1), hits / true.sum()
    return float(-np.trapezoid(np.append(precision, precision[-1]), np.append(recall, 0)))


def score_types(boxes: Boxes, scores: np.ndarray) -> dict[str, float]:
    """The AUC and the average precision of boxes x types scores, averaged over the types."""
    present = np.unique(boxes.types)
    each = [score_pairs(boxes.types == kind, scores[:, kind]) for kind in present]
    return pd.DataFrame(each).mean().to_dict()  # type: ignore[return-value]


def score_pairs(true: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """The AUC and the average precision of one score a case."""
    precision = float(average_precision_score(true, scores))
    return {"auc": coarse_auc(true, scores), "average precision": precision}
