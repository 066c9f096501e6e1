import numpy as np
import pytest
import torch

from compolab import artifact
from compolab.cnlp.neural.training import seeded
from compolab.papers.tran import pair_gans


def test_fresh_pairs_have_their_sums_and_show_every_pair_of_digits():
    labels = np.random.default_rng(0).permutation(np.arange(10).repeat(range(1, 11)))
    pixels = np.broadcast_to(labels[:, None, None].astype(np.uint8), (len(labels), 28, 28)).copy()
    draw = pair_gans._fresh_pairs(pixels, labels)
    with seeded(0):
        pairs, sums = map(torch.cat, zip(*(draw() for _ in range(80)), strict=True))
    shown = (255 * pairs[:, 0, 0, [0, 28]]).round().long()
    assert torch.equal(shown.sum(dim=1), sums.argmax(dim=1))
    assert len(shown.unique(dim=0)) == 100


@pytest.mark.parametrize("model", pair_gans.MODELS)
def test_training_moves_the_generator_and_repeats_itself(model):
    pixels, labels = (part[:200] for part in artifact.data.mnist("test"))
    first, again = (pair_gans.train(model, pixels, labels, seed=1, steps=3) for _ in range(2))
    start = pair_gans.pair_predicate(seed=1).weights()
    assert all(np.array_equal(first[name], again[name]) for name in start)
    assert not np.array_equal(first["0.start.0.weight"], start["0.start.0.weight"])
