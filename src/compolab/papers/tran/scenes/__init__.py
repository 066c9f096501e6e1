"""Semantic image interpretation: the indoor boxes of PASCAL-Part, and how predictions score."""

from compolab.papers.tran.scenes.boxes import DETECTOR_CLASSES, PART_OF, SCALE, TYPES, Boxes
from compolab.papers.tran.scenes.files import SMALLEST_SIDE, read_annotations, read_features
from compolab.papers.tran.scenes.scores import coarse_auc, containment, score_pairs, score_types
from compolab.papers.tran.scenes.simulation import simulated_boxes, with_simulated_scores

__all__ = [
    "DETECTOR_CLASSES",
    "PART_OF",
    "SCALE",
    "SMALLEST_SIDE",
    "TYPES",
    "Boxes",
    "coarse_auc",
    "containment",
    "read_annotations",
    "read_features",
    "score_pairs",
    "score_types",
    "simulated_boxes",
    "with_simulated_scores",
]
