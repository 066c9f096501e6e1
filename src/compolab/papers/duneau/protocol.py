"""The paper's settings and one training run under its protocol, which many notebooks share."""

import time
from dataclasses import asdict
from typing import Any

import pandas as pd

from compolab import aspects
from compolab.discocirc.channel import Channel
from compolab.discocirc.markov import Markov
from compolab.discocirc.model import Model
from compolab.discocirc.neural import Neural
from compolab.discocirc.quantum import Quantum
from compolab.discocirc.training import Curriculum
from compolab.errors import InputError

PAPER_MODELS = ("Quantum", "Curriculum", "Linear", "Non-linear")
SEMANTICS: dict[str, type[Model]] = {
    "Quantum": Quantum,
    "Curriculum": Quantum,
    "Linear": Neural,
    "Non-linear": Neural,
    "Markov": Markov,
    "Channel": Channel,
}

_LINEAR = {"activation": None, "learning_rate": 5e-4, "epochs": 50, "dimension": 36}
_FLAT = {
    "activation": "mish",
    "learning_rate": 5e-4,
    "epochs": 50,
    "dimension": 12,
    "batch_size": 4,
}
# Tables 3, 5 and 6, and Appendix D; what is left out is the class's default. The tables' rates
# are read in units of 1e-4, not the printed 1e-3 (docs/departures.md says why).
SETTINGS: dict[tuple[str, str], dict[str, Any]] = {
    ("Quantum", "productivity"): {"epochs": 75},
    ("Quantum", "substitutivity"): {"epochs": 20},
    ("Quantum", "systematicity"): {"epochs": 30},
    ("Quantum", "overgeneralisation"): {"epochs": 30},
    **{("Curriculum", aspect): {"epochs": 75} for aspect in aspects.ASPECTS},
    ("Linear", "productivity"): _LINEAR | {"learning_rate": 4.97e-4, "batch_size": 16},
    ("Linear", "substitutivity"): _LINEAR
    | {"learning_rate": 3.6e-4, "batch_size": 1, "epochs": 100, "dimension": 24},
    ("Linear", "systematicity"): _LINEAR | {"batch_size": 4},
    ("Linear", "overgeneralisation"): _LINEAR | {"learning_rate": 4.97e-4, "batch_size": 16},
    ("Non-linear", "productivity"): _FLAT,
    ("Non-linear", "substitutivity"): _FLAT,
    ("Non-linear", "systematicity"): _FLAT
    | {"learning_rate": 5e-3, "batch_size": 1, "epochs": 100, "dimension": 2, "hidden": (1,)},
    ("Non-linear", "overgeneralisation"): _FLAT,
}
CROSS_VALIDATION_EPOCHS = {"Quantum": 40, "Curriculum": 60, "Linear": 100, "Non-linear": 100}


def model(name: str, aspect: str = "productivity", **changes: Any) -> Model:
    """An unfitted model with the paper's settings for a test, or ours for Markov and Channel.

    >>> model("Linear", seed=3).dimension
    36
    """
    if name not in SEMANTICS:
        raise InputError(f"{name!r} is not a model here. Choose from {', '.join(SEMANTICS)}.")
    return SEMANTICS[name](**SETTINGS.get((name, aspect), {}) | changes)


def run(
    name: str,
    aspect: str,
    seed: int,
    *,
    hard: bool = False,
    scale: float = 1.0,
    corruption: float = 0.0,
    fold: int | None = None,
    comp_ab: bool = True,
    curriculum_epochs: int = 30,
    smooth: bool = True,
    **changes: Any,
) -> dict[str, Any]:
    """Train one model on one test, and return plain data that a cache can hold.

    The epoch is selected by Comp AB as in the paper, or by Valid V alone if `comp_ab` is false
    or the test has no harder stories. "stories" has a row for each prediction, "score" is the
    selected epoch's validation score, and `rebuild` turns the result into the model.
    """
    if fold is None:
        data = aspects.split(aspect, corruption=corruption, hard=hard, scale=scale)
    elif aspect == "productivity":
        data = aspects.productivity(hard=hard, scale=scale, fold=fold)
    else:
        raise InputError(f"{aspect} has no folds. Cross-validate on productivity.")
    valid, harder = data.valid, None
    if comp_ab and "valid_b" in data.parts:
        valid, harder = data.parts["valid_a"], data.parts["valid_b"]
    curriculum = None
    if name == "Curriculum":
        curriculum = Curriculum(data.strata["train"], curriculum_epochs, smooth)

    trained, start = model(name, aspect, seed=seed, **changes), time.process_time()
    trained.fit(data.taught, valid, harder=harder, curriculum=curriculum, progress=False)
    seconds = time.process_time() - start
    parts = [part for part in ("train", "test", "unseen") if part in data.parts]
    labels = {"model": name, "seed": seed, "hard": hard}
    return {
        **labels,
        "aspect": aspect,
        "stories": aspects.predictions(trained, data, parts).assign(**labels),
        "score": trained.history["score"].max(),
        "epoch": trained.epoch,
        "history": trained.history,
        "settings": asdict(trained),
        "words": trained.words,
        "parameters": trained.parameters,
        "seconds": seconds,
    }


def rebuild(result: dict[str, Any]) -> Model:
    """The trained model of a result of `run`."""
    trained = SEMANTICS[result["model"]](**result["settings"])
    trained.history, trained.epoch = result["history"], result["epoch"]
    return trained.restore(result["words"], result["parameters"])


def scores(results: list[dict[str, Any]]) -> pd.DataFrame:
    """A row for each result: its accuracies, cScore, and the validation score that selected it."""
    by = ("model", "aspect", "hard", "corruption", "seed")
    rows = [
        aspects.summarise(result["stories"], by).assign(
            valid=result["score"], epoch=result["epoch"]
        )
        for result in results
    ]
    return pd.concat(rows, ignore_index=True)


def best(results: list[dict[str, Any]]) -> dict[str, Any]:
    """The result that the paper would show: the one with the best validation score."""
    return max(results, key=lambda result: result["score"])
