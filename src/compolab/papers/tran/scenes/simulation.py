"""Simulated stand-ins for what is not public, or not on this machine."""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from compolab.papers.tran.scenes.boxes import DETECTOR_CLASSES, PART_OF, TYPES, Boxes, from_rows
from compolab.papers.tran.scenes.scores import score_types


def with_simulated_scores(splits: dict[str, Boxes], auc: float, seed: int) -> dict[str, Boxes]:
    """SIMULATED detector scores: a softmax of noise, with a lead for the true type that gives
    this type AUC on the training boxes. Unlike a real detector's, its errors are independent."""
    rng = np.random.default_rng(seed)
    noise = {k: rng.normal(size=(len(b.types), DETECTOR_CLASSES)) for k, b in splits.items()}

    def scores(split: str, lead: float) -> np.ndarray:
        true = np.eye(DETECTOR_CLASSES)[splits[split].types]
        return special.softmax(2 * (noise[split] + lead * true), axis=1)

    def excess(lead: float) -> float:
        return score_types(splits["train"], scores("train", lead))["auc"] - auc

    lead = optimize.brentq(excess, 0, 10, xtol=1e-3)
    return {split: replace(boxes, scores=scores(split, lead)) for split, boxes in splits.items()}


def simulated_boxes(images: int, seed: int = 0) -> Boxes:
    """SIMULATED scenes, which let the notebooks run where PASCAL-Part is missing.

    >>> from compolab.papers.tran.scenes import containment
    >>> boxes = simulated_boxes(20)
    >>> part, whole, linked = boxes.pairs()
    >>> bool(linked.any() and containment(*boxes.corners[[part, whole]])[linked].min() == 1)
    True
    """
    rng = np.random.default_rng(seed)
    rows: list[tuple] = []
    for image in np.arange(images).repeat(3):
        kind = rng.choice([name for name in TYPES if name not in PART_OF])
        start, size, whole = rng.uniform(0, 300, 2), rng.uniform(40, 200, 2), len(rows)
        rows.append((image, [*start, *(start + size)], TYPES.index(kind), -1))
        for part in (part for part in PART_OF if PART_OF[part] == kind):
            low, high = start + size * rng.uniform(0, 0.4, 2), start + size * rng.uniform(0.6, 1, 2)
            rows.append((image, [*low, *high], TYPES.index(part), whole))
    return from_rows(rows)
