"""Training takes ordinary input, and leaves the user's modules whole."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from compolab import InputError
from compolab.cnlp import Neural, Program, Symbols, Tensors
from compolab.cnlp.neural.training import seeded

KINDS = [Tensors(2), Symbols(["left", "right"])]
POINTS, SIDES = torch.eye(2).repeat(4, 1), ["left", "right"] * 4
FORMAT_1 = Path(__file__).with_name("format_1") / "side.safetensors"


def same_weights(first, second):
    return all(np.array_equal(value, second[name]) for name, value in first.items())


def test_a_module_keeps_its_modes_and_is_evaluated_without_dropout():
    module = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2).eval(), nn.Dropout())
    side = Neural(KINDS, {1: module})
    program = Program().bind("side", side)
    circuits = program.compile("side(P, S)", P=POINTS, S=SIDES)
    for use in (lambda: side.fit(POINTS, SIDES), circuits.fit, lambda: side.classify(1, POINTS)):
        use()
        assert [part.training for part in module] == [True, False, True]
    assert torch.equal(circuits.log_probability(), circuits.log_probability())
    side.train()
    with seeded(0):
        assert len({circuits.log_probability().sum().item() for _ in range(9)}) > 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_second_softmax_is_warned_of(dtype):
    module = nn.Sequential(nn.Linear(2, 2), nn.Softmax(dim=1)).to(dtype)
    with pytest.warns(UserWarning, match="softmax"):
        Program().bind("side", Neural(KINDS, {1: module})).probabilities("side(P, S)", P=POINTS[0])
    with warnings.catch_warnings(action="error"):
        Neural(KINDS).fit(POINTS, SIDES, gan_steps=0)


def test_a_refused_or_interrupted_fit_changes_nothing():
    def interrupt(step):
        if step == 3:
            raise KeyboardInterrupt

    side = Neural(KINDS, {0: None, 1: nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 2))})
    before = side.weights()
    circuits = Program().bind("side", side).compile("side(P, S)", P=POINTS, S=SIDES)
    for error, fit in [
        (KeyboardInterrupt, lambda: side.fit(POINTS, SIDES, gan_steps=2, after_step=interrupt)),
        (KeyboardInterrupt, lambda: circuits.fit(after_step=interrupt)),
        (InputError, lambda: side.fit(POINTS, SIDES, gan_steps=2, rate=-1)),
        (InputError, lambda: side.fit(POINTS / 0, SIDES, gan_steps=2, epochs=0)),
    ]:
        with pytest.raises(error):
            fit()
        assert same_weights(before, side.weights())


@pytest.mark.parametrize(
    ("points", "sides"),
    [
        (list(POINTS.double().numpy()), np.array(SIDES)),
        (pd.DataFrame(POINTS.numpy()), pd.Series(["none", *SIDES])[1:]),
        (pd.Series(list(POINTS.numpy()), index=range(8, 0, -1)), pd.Categorical(SIDES)),
        (POINTS @ torch.eye(2, requires_grad=True), SIDES),
    ],
)
def test_columns_in_any_wrapping_train_alike_even_without_gradients(points, sides):
    expected = Neural(KINDS).fit(POINTS, SIDES, epochs=2, gan_steps=2)
    found = Neural(KINDS).fit(points, sides, epochs=np.int64(2), gan_steps=2, seed=np.int32(0))
    assert same_weights(expected.weights(), found.weights())
    assert found.classify(1, points) == expected.classify(1, POINTS)
    with torch.no_grad():
        Program().bind("side", expected).compile("side(P, S)", P=POINTS, S=SIDES).fit(epochs=2)
    circuits = Program().bind("side", found).compile("side(P, S)", P=points, S=sides)
    circuits.fit(pd.Series([True] * 8, index=range(1, 9)), epochs=2)
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), atol=1e-5, rtol=0)


def test_labels_may_be_tensors_without_axes():
    bit = Neural([Tensors(2), Symbols(torch.arange(2))], {1: None})
    assert bit.fit(POINTS, list(torch.arange(8) % 2), epochs=30).classify(1, POINTS[:2]) == [0, 1]


def test_bfloat16_networks_train_answer_and_are_saved(tmp_path):
    side = Neural(KINDS).bfloat16().fit(POINTS, SIDES, epochs=30, gan_steps=2)
    side.save(tmp_path / "side")
    again = Neural(KINDS).bfloat16().load(tmp_path / "side")
    assert Program().bind("side", again).query("side(P, right)", P=POINTS[1].bfloat16())
    assert torch.equal(again.generate(0, SIDES), side.generate(0, SIDES))


def test_format_1_opens_unless_it_holds_nan(tmp_path):
    side = Neural(KINDS, {1: nn.Linear(2, 2)}).load(FORMAT_1)
    assert side.logits(1, [torch.eye(2)]).tolist() == [[1.5, -2.75], [-1.5, 4.25]]
    (tmp_path / "nan").write_bytes(FORMAT_1.read_bytes()[:-4] + b"\xff" * 4)
    side.save(tmp_path / "zeroed")
    (tmp_path / "zeroed").write_bytes((tmp_path / "zeroed").read_bytes()[:-4] + bytes(4))
    for name, message in (("nan", "holds NaN"), ("zeroed", "checksum")):
        with pytest.raises(InputError, match=f"{name}: .*{message}"):
            side.load(tmp_path / name)
