"""Putting any model through the four tests."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from compolab.aspects.length import CORRUPTIONS, overgeneralisation, productivity
from compolab.aspects.pairs import systematicity
from compolab.aspects.scores import cfact, cscore
from compolab.aspects.splits import MOVES, Split
from compolab.aspects.synonyms import substitutivity
from compolab.aspects.values import as_array, number
from compolab.babi import Shortcut
from compolab.errors import InputError, whole

ASPECTS = ("productivity", "systematicity", "substitutivity", "overgeneralisation")


def split(
    aspect: str,
    *,
    corruption: float = 0.0,
    hard: bool = False,
    scale: float = 1.0,
    seed: int = 0,
    moves: tuple[str, ...] = MOVES,
) -> Split:
    """The data of a test, by name. `hard` makes "no" questions ask about a mentioned place.

    `seed` draws the stories, and `moves` are their movement verbs.

    >>> len(split("systematicity").train)
    1050
    """
    seed = whole(seed, "seed")
    if aspect == "overgeneralisation":
        return overgeneralisation(corruption, hard=hard, scale=scale, seed=seed, moves=moves)
    _require_aspect(aspect)
    if corruption:
        raise InputError(f"{aspect} takes no corruption. Use overgeneralisation for that.")
    if aspect == "productivity":
        return productivity(hard=hard, scale=scale, seed=seed, fold=None, moves=moves)
    build = systematicity if aspect == "systematicity" else substitutivity
    return build(hard=hard, scale=scale, seed=seed, moves=moves)


def _require_aspect(aspect: str) -> None:
    if not isinstance(aspect, str) or aspect not in ASPECTS:
        raise InputError(f"{aspect!r:.60} is not a test. Choose from {', '.join(ASPECTS)}.")


def _require_split(data: Split) -> None:
    if not isinstance(data, Split):
        raise InputError(f"the data is a {type(data).__name__}. Give a Split: aspects.split(name).")


def fit(model: Any, data: Split) -> Any:
    """Fit a model on what a split teaches, with Valid V if its `fit` has a `valid` argument.

    >>> from compolab.discocirc import Quantum
    >>> fit(Quantum(epochs=1), split("systematicity", scale=0.3)).epoch
    1
    """
    if isinstance(model, type) or not all(
        callable(getattr(model, name, None)) for name in ("fit", "predict")
    ):
        raise InputError(
            f"the model is a {type(model).__name__}. Give an object with the methods "
            "fit(train) and predict(examples)."
        )
    _require_split(data)
    offered = {"valid": list(data.valid), "progress": False}
    accepted = inspect.signature(model.fit).parameters
    model.fit(list(data.taught), **{key: offered[key] for key in offered if key in accepted})
    return model


def predictions(model: Any, data: Split, parts: Sequence[str] = ("train", "test")) -> pd.DataFrame:
    """A fitted model's answer to each story of some parts, beside `Split.describe`.

    >>> from compolab import babi
    >>> rows = predictions(babi.SHORTCUTS["always yes"], split("systematicity"), ["test"])
    >>> len(rows), float(rows["correct"].mean())
    (1050, 0.5)
    """
    _require_split(data)
    parts = data.named(parts)
    examples = [example for part in parts for example in data.parts[part]]
    predicted = as_array(model.predict(examples))
    if predicted.shape != (len(examples),) or not np.isin(predicted, (0, 1)).all():
        raise InputError(
            f"{type(model).__name__}.predict gave {predicted.dtype} values of shape "
            f"{predicted.shape} for {len(examples)} examples. Return one bool for each."
        )
    frame = data.describe(parts).assign(predicted=predicted.astype(bool))
    frame.insert(0, "aspect", data.aspect)
    frame.insert(1, "corruption", float(data.corruption))
    return frame.assign(correct=frame["predicted"] == frame["answer"])


def summarise(
    stories: pd.DataFrame, by: Sequence[str] = ("aspect", "corruption", "seed")
) -> pd.DataFrame:
    """The accuracy on each part, cFact and cScore, from a row a story.

    >>> parts, correct = ["train", "test", "test"], [True, True, False]
    >>> print(summarise(pd.DataFrame({"seed": 0, "part": parts, "correct": correct}), ["seed"]))
       seed  train  test  cfact  cscore
    0     0    1.0   0.5    0.5     0.0
    """
    by = [by] if isinstance(by, str) else by
    if missing := [name for name in (*by, "part", "correct") if name not in stories]:
        raise InputError(f"the table has no column {missing[0]!r}. Give what `predictions` makes.")
    accuracy = stories.groupby([*by, "part"], sort=False, dropna=False)["correct"].mean()
    wide = accuracy.unstack("part").reindex(accuracy.index.droplevel("part").unique())
    wide = wide[list(stories["part"].unique())].rename_axis(columns=None).reset_index()
    train, test = wide["train"], wide.get("test", np.nan)
    return wide.assign(cfact=cfact(train, test), cscore=cscore(train, test))


def _factory(make_model: Callable[..., Any]) -> Callable[[int], Any]:
    """Seeds to models, from a function or from a class that takes `seed`."""
    advice = "make_model must take a seed. Write lambda seed: YourModel(seed=seed)."
    if not callable(make_model) or (
        hasattr(make_model, "fit") and not isinstance(make_model, type)
    ):
        raise InputError(advice)
    signature = inspect.signature(make_model)
    seed = signature.parameters.get("seed")
    by_name = isinstance(make_model, type) or (seed and seed.kind != seed.POSITIONAL_ONLY)
    try:
        signature.bind(seed=0) if by_name else signature.bind(0)
    except TypeError:
        raise InputError(advice) from None
    last = None

    def make(seed: int) -> Any:
        nonlocal last
        model = make_model(seed=seed) if by_name else make_model(seed)
        if model is last and not isinstance(model, Shortcut):
            warnings.warn(
                "make_model gave the same object twice, so one test's training may carry into "
                "the next. Build a new model in each call.",
                stacklevel=2,
            )
        last = model
        return model

    return make


def evaluate(
    make_model: Callable[..., Any],
    seeds: int | Iterable[int] = 5,
    *,
    aspects: Sequence[str] = ASPECTS,
    corruptions: Sequence[float] = CORRUPTIONS,
    hard: bool = False,
    scale: float = 1.0,
    per_story: bool = False,
    redraw: bool = False,
) -> pd.DataFrame:
    """Fit `make_model(seed)` afresh for each test and seed, and score it.

    `make_model` may be a class that takes `seed`.
    All seeds get the same stories. With `redraw`, each draws its own, so that an interval over
    seeds covers the data as well as the model.

    The columns are aspect, corruption, seed, train, test, cfact and cscore. With `per_story`
    there is a row for each prediction instead, which `summarise` turns into the same table.

    >>> from compolab import babi
    >>> evaluate(lambda seed: babi.SHORTCUTS["always yes"], 1, aspects=["productivity"])
             aspect  corruption  seed  train  test  cfact  cscore
    0  productivity         0.0     0    0.5   0.5    0.0     0.5
    """
    make = _factory(make_model)
    several = isinstance(seeds, Iterable) and getattr(seeds, "ndim", None) != 0
    listed: Any = seeds if several else range(whole(seeds, "seeds"))
    chosen = [whole(seed, "a seed") for seed in listed]
    shares = [number(c, "corruption", 0, 0.5) for c in np.ravel(as_array(corruptions)).tolist()]
    tests = [
        (aspect, corruption)
        for aspect in ([aspects] if isinstance(aspects, str | Split) else aspects)
        for corruption in (shares if aspect == "overgeneralisation" else [0.0])
    ]
    if not chosen or not tests:
        raise InputError("there is nothing to evaluate. Give at least one seed and one aspect.")
    for aspect, _ in tests:  # before any training is spent
        _require_aspect(aspect)
    if len(set(chosen)) < len(chosen) or len(set(tests)) < len(tests):
        raise InputError("a seed or a test is given twice, so its runs would merge. Give it once.")
    stories = pd.concat(
        [
            predictions(fit(make(seed), data), data).assign(seed=seed)
            for aspect, corruption in tests
            for seed in chosen
            for drawn in [seed if redraw else 0]
            for data in [split(aspect, corruption=corruption, hard=hard, scale=scale, seed=drawn)]
        ],
        ignore_index=True,
    )
    return stories if per_story else summarise(stories)
