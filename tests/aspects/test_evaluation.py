import numpy as np
import pytest
from matplotlib import pyplot
from scipy.stats import binomtest

from compolab import InputError, aspects


class Rote:
    """Repeats what it was taught, and says no to anything else."""

    def fit(self, train):
        self.memory = {str(example): example.answer for example in train}

    def predict(self, examples):
        return [self.memory.get(str(example), False) for example in examples]


class Reader(Rote):
    """Always gives the true answer."""

    def predict(self, examples):
        return [type(e).parse(e.story, e.question).answer for e in examples]


def test_rote_learning_scores_nothing_and_understanding_scores_one():
    rote = aspects.evaluate(lambda seed: Rote(), seeds=2, scale=0.3)
    assert list(rote) == ["aspect", "corruption", "seed", "train", "test", "cfact", "cscore"]
    assert len(rote) == 2 * (3 + 5)
    corrupted = rote["aspect"] == "overgeneralisation"
    assert set(rote["cscore"][~corrupted]) == {0.0} and set(rote["cscore"][corrupted]) == {-1.0}
    assert set(aspects.evaluate(lambda seed: Reader(), seeds=1, scale=0.3)["cscore"]) == {1.0}


def test_per_story_predictions_sum_up_to_the_table():
    options = {"seeds": [7], "aspects": ["systematicity"], "scale": 0.3}
    stories = aspects.evaluate(lambda seed: Rote(), per_story=True, **options)
    split = aspects.systematicity(scale=0.3)
    assert stories["answer"].tolist() == [e.answer for e in split.train + split.test]
    assert aspects.summarise(stories).equals(aspects.evaluate(lambda seed: Rote(), **options))


def test_a_model_that_asks_for_valid_gets_only_the_training_kind():
    class Asks(Rote):
        def fit(self, train, valid=None):
            self.valid = valid

    split = aspects.productivity(scale=0.3)
    assert aspects.fit(Asks(), split).valid == list(split.parts["valid_v"])


@pytest.mark.parametrize("answers", [lambda n: [0.7] * n, lambda n: ["yes"] * n, lambda n: [True]])
def test_predictions_that_are_not_one_bool_each_are_refused(answers):
    model = Rote()
    model.predict = lambda examples: answers(len(examples))
    with pytest.raises(InputError, match="one bool for each"):
        aspects.evaluate(lambda seed: model, 1, scale=0.3)


@pytest.mark.parametrize("make_model", [Rote(), Rote, lambda seed: "model"])
def test_a_wrong_factory_is_refused(make_model):
    with pytest.raises(InputError):
        aspects.evaluate(make_model, 1, scale=0.3)


def test_clopper_pearson_agrees_with_scipy():
    for right in (0, 3, 20):
        expected = binomtest(right, 20).proportion_ci(method="exact")
        assert aspects.clopper_pearson(right, 20) == pytest.approx(tuple(expected))


def test_validation_schemes_pool_by_size():
    split = aspects.productivity()
    accuracy = {"valid_v": 0.9, "valid_a": 1.0, "valid_b": 0.75, "valid_c": 0.5}
    schemes = aspects.validation_schemes(accuracy, split)
    assert schemes["Valid AB"] == pytest.approx((300 + 0.75 * 272) / 572)
    assert (schemes["Comp AB"], schemes["Comp All"]) == pytest.approx((0.5, 0.18))


def test_one_call_draws_the_scores():
    scores = aspects.evaluate(lambda seed: Rote(), seeds=2, scale=0.3)
    figure = aspects.plot(scores)
    assert len(figure.axes) == 8
    dots = [line for line in figure.axes[-1].lines if line.get_marker() == "."]
    assert np.array_equal(dots[0].get_ydata(), [-1.0, -1.0])
    pyplot.close(figure)


def test_a_plot_takes_a_size_and_keeps_its_intervals_in_range():
    scores = aspects.evaluate(lambda seed: Reader(), 3, aspects=["productivity"], scale=0.3)
    scores["cscore"] = [1.0, 1.0, 0.4]
    figure = aspects.plot(scores, size=(5, 3))
    (bar,) = figure.axes[0].collections
    assert tuple(figure.get_size_inches()) == (5, 3)
    assert bar.get_segments()[0][:, 1].max() == pytest.approx(1)
    assert "0.80 [-0.06, 1.00]" in aspects.to_latex(scores)
    pyplot.close(figure)
