"""Duneau's tests of compositional generalisation, for any model with fit and predict."""

from compolab.aspects.custom import by_length, by_pairings, by_synonyms, corrupt
from compolab.aspects.evaluation import ASPECTS, evaluate, fit, predictions, split, summarise
from compolab.aspects.length import CORRUPTIONS, overgeneralisation, productivity
from compolab.aspects.pairs import NOUN_GROUPS, is_base, noun_group, pairings, systematicity
from compolab.aspects.plotting import (
    accuracy_by,
    add_legend,
    plot,
    plot_accuracy,
    plot_runs,
    to_latex,
)
from compolab.aspects.scores import cfact, clopper_pearson, cscore
from compolab.aspects.splits import Split, validation_schemes
from compolab.aspects.synonyms import structure, substitutivity, synonym_distance

__all__ = [
    "ASPECTS",
    "CORRUPTIONS",
    "NOUN_GROUPS",
    "Split",
    "accuracy_by",
    "add_legend",
    "by_length",
    "by_pairings",
    "by_synonyms",
    "cfact",
    "clopper_pearson",
    "corrupt",
    "cscore",
    "evaluate",
    "fit",
    "is_base",
    "noun_group",
    "overgeneralisation",
    "pairings",
    "plot",
    "plot_accuracy",
    "plot_runs",
    "predictions",
    "productivity",
    "split",
    "structure",
    "substitutivity",
    "summarise",
    "synonym_distance",
    "systematicity",
    "to_latex",
    "validation_schemes",
]
