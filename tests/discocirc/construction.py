"""The exact solution of docs/forgetting.md, built by hand."""

import numpy as np
import torch

COIN = 0.25
# A box on (person, place) as the output for each input 00, 01, 10, 11. The rest do nothing.
COPY, SAY_YES, FLIP_PERSON = [0, 3, 0, 3], [3, 3, 3, 3], [2, 3, 0, 1]


def solved(model, coin=COIN, **boxes):
    """An initialised Markov, made into the solution. `boxes` replace some of its own."""
    special = {"to.bottom": COPY, "is.bottom": SAY_YES, "not.bottom": FLIP_PERSON} | boxes
    for word, logits in model.weights().items():
        if "/" in word:
            chances = np.array([1 - coin, coin] if word.endswith("/L") else [1.0, 0.0])
        else:
            identity = np.eye(int(len(logits) ** 0.5))
            chances = identity[:, special[word]] if word in special else identity
        logits[:] = torch.log(torch.from_numpy(chances).flatten() + 1e-300)
    return model
