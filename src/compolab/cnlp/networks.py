"""Networks for neural predicates. Symbols reach them one-hot, and classifiers return logits."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from compolab import released

NOISE_SIZE = 32
"""A generator is called as `generator(noise, *other_arguments)`, with this many noise columns."""


def _side_by_side(arguments: Sequence[Tensor]) -> Tensor:
    return torch.cat([argument.reshape(len(argument), -1) for argument in arguments], dim=1)


class Perceptron(nn.Module):
    """Two hidden layers over any number of flattened arguments: the default network.

    >>> Perceptron(4 + 3, (2, 5))(torch.zeros(8, 2, 2), torch.zeros(8, 3)).shape
    torch.Size([8, 2, 5])
    """

    def __init__(self, inputs: int, shape: Sequence[int], hidden: int = 64) -> None:
        super().__init__()
        self.shape = tuple(shape)
        self.layers = nn.Sequential(
            nn.Linear(inputs, hidden),
            nn.LeakyReLU(0.1),
            nn.Linear(hidden, hidden),
            nn.LeakyReLU(0.1),
            nn.Linear(hidden, math.prod(shape)),
        )

    def forward(self, *arguments: Tensor) -> Tensor:
        return self.layers(_side_by_side(arguments)).reshape(-1, *self.shape)


__getattr__ = released.names_of(__name__)
