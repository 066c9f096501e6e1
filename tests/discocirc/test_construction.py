"""The exact solution of docs/forgetting.md: one bit a noun answers every story."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from compolab import babi, discocirc
from compolab.papers.duneau.axioms import AXIOMS

COIN = 0.25
# A box on (person, place) as the output for each input 00, 01, 10, 11. The rest do nothing.
COPY, SAY_YES, FLIP_PERSON = [0, 3, 0, 3], [3, 3, 3, 3], [2, 3, 0, 1]


def constructed(examples):
    model = discocirc.Markov().initialise(examples)
    special = {"to.bottom": COPY, "is.bottom": SAY_YES, "not.bottom": FLIP_PERSON}
    for word, logits in model.weights().items():
        if "/" in word:
            chances = np.array([1 - COIN, COIN] if word.endswith("/L") else [1.0, 0.0])
        else:
            identity = np.eye(int(len(logits) ** 0.5))
            chances = identity[:, special[word]] if word in special else identity
        logits[:] = torch.log(torch.from_numpy(chances).flatten() + 1e-300)
    return model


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
