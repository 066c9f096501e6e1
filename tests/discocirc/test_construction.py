"""The exact solution of docs/forgetting.md: one bit a noun answers every story."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compolab import babi, discocirc
from compolab.papers.duneau.axioms import AXIOMS
from tests.discocirc.construction import COIN, solved


def constructed(examples):
    return solved(discocirc.Markov().initialise(examples))


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([2, 5, 30, 300]), st.booleans())
def test_the_construction_gives_the_proved_overlaps(seed, depth, hard):
    examples = babi.generate([depth], 6, seed=seed, hard=hard, nouns=min(2 * depth, 9))
    model = constructed(examples)
    for example, overlaps in zip(examples, model.overlaps(examples), strict=True):
        if example.answer:
            assert overlaps == pytest.approx([COIN, 0])
        elif example.support_depth is None:
            assert overlaps == pytest.approx([0, COIN])
        else:
            assert overlaps == pytest.approx([COIN**2, COIN * (1 - COIN)])
    assert model.accuracy(examples) == 1


def test_the_construction_meets_every_equality_axiom():
    model = constructed(babi.generate([8], 60))
    for first, second, equal in AXIOMS.values():
        overlap = discocirc.relative_overlaps(model, first, second).min()
        assert overlap == pytest.approx(1) if equal else overlap < 0.75
