"""What users hand to `aspects` is read as they meant it, or refused."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib import pyplot

from compolab import InputError, aspects

ONE = {"aspects": ["productivity"], "scale": 0.3}


class Parity:
    def __init__(self, *, seed, wrap=list):
        self.seed, self.wrap = seed, wrap

    def fit(self, train):
        pass

    def predict(self, examples):
        return self.wrap([example.answer != self.seed % 2 for example in examples])


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        lambda said: torch.tensor(said, dtype=torch.bfloat16, requires_grad=True),
        lambda said: list(torch.tensor(said, dtype=torch.float32, requires_grad=True)),
        lambda said: pd.Series(said, index=range(len(said), 0, -1), dtype="boolean"),
    ],
)
def test_a_class_that_takes_a_seed_may_answer_in_any_container(wrap):
    factory = Parity if wrap is list else partial(Parity, wrap=wrap)
    scores = aspects.evaluate(factory, torch.tensor([2, 5]), **ONE)
    assert scores[["seed", "test"]].to_numpy().tolist() == [[2, 1], [5, 0]]


def test_one_object_for_every_run_is_warned_of():
    model = Parity(seed=0)
    with pytest.warns(UserWarning, match="same object"):
        aspects.evaluate(lambda seed: model, 2, **ONE)


def test_numpy_options_give_the_same_split_and_edits_do_not_spread():
    plain = aspects.systematicity(seed=1, scale=0.25, hard=True)
    plain.strata["train"][:] = -1
    other = aspects.systematicity(seed=np.int64(1), scale=torch.tensor(0.25), hard=np.True_)
    assert other.train == plain.train and other.strata["train"].min() == 0
    assert aspects.cscore(torch.tensor(1.0, requires_grad=True), np.float32(0.75)) == 0.5


@pytest.mark.parametrize(
    "mistake",
    [
        lambda split: aspects.split(split),
        lambda split: aspects.evaluate(Parity, aspects=[[split]]),
        lambda split: aspects.overgeneralisation(split),
        lambda split: aspects.fit(Parity(seed=0), split.train),
        lambda split: aspects.predictions(Parity(seed=0), split, ["valid"]),
        lambda split: aspects.productivity(hard="no"),
        lambda split: aspects.productivity(scale="1"),
        lambda split: aspects.evaluate(Parity, [0, 0], **ONE),
        lambda split: aspects.evaluate(Parity, 2.5, **ONE),
        lambda split: aspects.evaluate(lambda: Parity(seed=0), **ONE),
        lambda split: aspects.cscore(97, 80),
        lambda split: aspects.clopper_pearson(0.8, 100),
        lambda split: aspects.summarise(split.describe()),
        lambda split: aspects.plot(split.describe()),
    ],
)
def test_mistakes_are_refused_briefly(mistake):
    split = aspects.productivity(scale=0.3)
    with pytest.raises(InputError) as raised:
        mistake(split)
    assert len(str(raised.value)) < 300 and len(repr(split)) < 300


@pytest.mark.parametrize("name", [r"$\foo$", "_private"])
def test_a_models_name_stays_text(name):
    stories = aspects.evaluate(Parity, 1, per_story=True, **ONE).assign(model=name)
    figure = aspects.plot(aspects.summarise(stories).assign(model=name, aspect=name))
    axes = figure.add_axes((0, 0, 1, 1))
    aspects.plot_accuracy(axes, aspects.accuracy_by(stories, "depth"))
    (label,) = axes.legend().get_texts()
    figure.canvas.draw()
    assert label.get_text().replace(r"\$", "$").strip("\u200b") == name
    pyplot.close(figure)
