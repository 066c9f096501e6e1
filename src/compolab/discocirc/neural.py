"""The paper's classical model: a vector a noun, joined by direct sum, and a network a word."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from compolab.aspects.values import choice
from compolab.discocirc import plan
from compolab.discocirc.diagram import Diagram, Question, Wire
from compolab.discocirc.kernels import feedforward, signals
from compolab.discocirc.kernels.adam import Adam
from compolab.discocirc.kernels.loss import LOSSES
from compolab.discocirc.model import Model
from compolab.errors import InputError

_ACTIVATIONS = {
    None: (feedforward.IDENTITY, torch.clone),
    "relu": (feedforward.RELU, torch.relu),
    "mish": (feedforward.MISH, torch.nn.functional.mish),
}


@dataclass(kw_only=True, eq=False)
class Neural(Model):
    """Feed-forward boxes without biases, trained by softmax cross-entropy on the two overlaps.

    The paper's Linear is `activation=None`, Flat is `hidden=()`, and Hidden(2, 2) is
    `hidden=(2, 2)`: hidden layers of that many times `dimension` units. The defaults are its
    Flat model for productivity. `loss="softmax"` is that of `Quantum`.

    >>> from compolab import babi
    >>> train = babi.generate([2, 3], 200)
    >>> Neural(dimension=12, activation=None).fit(train, progress=False).accuracy(train) > 0.8
    True
    """

    epochs: int = 50
    learning_rate: float = 5e-4
    batch_size: int = 4
    dimension: int = 12
    hidden: tuple[int, ...] = ()
    activation: str | None = "mish"
    loss: str = "logistic"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_whole("dimension", 1, 256)
        self.loss = choice(self.loss, "loss", ("logistic", "softmax"))
        self.activation = choice(self.activation, "activation", _ACTIVATIONS)
        listed = isinstance(self.hidden, tuple | list) or getattr(self.hidden, "ndim", 0) == 1
        if not listed or len(self.hidden) > 8 or any(n not in range(1, 9) for n in self.hidden):
            raise InputError(
                f"hidden is {self.hidden!r:.60}. Give up to 8 factors of 1 to 8: (2, 2)."
            )
        self.hidden = tuple(map(int, self.hidden))

    def _size(self, arity: int) -> int:
        return sum(m * n for m, n in self._layer_shapes(arity)) if arity else self.dimension

    def _layer_shapes(self, arity: int) -> list[tuple[int, int]]:
        sizes = [self.dimension * factor for factor in (arity, *self.hidden, arity)]
        return [(outputs, inputs) for inputs, outputs in pairwise(sizes)]

    def initial(self, arity: int, rng: np.random.Generator) -> np.ndarray:
        """A noun of about unit length, or layers drawn as torch.nn.Linear draws them."""
        if arity == 0:
            return rng.normal(size=self.dimension) / np.sqrt(self.dimension)
        shapes = self._layer_shapes(arity)
        return np.concatenate([rng.uniform(-1, 1, m * n) / np.sqrt(n) for m, n in shapes])

    def state(self, diagram: Diagram, weights: dict[str, torch.Tensor]) -> dict[Wire, torch.Tensor]:
        """The vector at the end of each wire."""
        vectors = {wire: weights[wire.word] for wire in diagram.wires}
        for box in diagram.boxes:
            shapes = self._layer_shapes(len(box.wires))
            signal = torch.cat([vectors[wire] for wire in box.wires])
            for matrix in weights[box.word].split([m * n for m, n in shapes]):
                signal = _ACTIVATIONS[self.activation][1](matrix.reshape(-1, len(signal)) @ signal)
            vectors.update(zip(box.wires, signal.split(self.dimension), strict=True))
        return vectors

    def definition(self, question: Question, weights: dict[str, torch.Tensor]) -> torch.Tensor:
        """The dot product of the two asked wires with each assertion's."""
        story = self.state(question.story, weights)
        claims = [self.state(assertion, weights) for assertion in (question.yes, question.no)]
        return torch.stack([_dot(story, claim) for claim in claims])

    @torch.inference_mode(False)
    @torch.enable_grad()
    def effect(self, fragment: Diagram, assertion: Diagram) -> np.ndarray:
        """The overlap's gradient in the fragment's inputs, at its nouns; exact for Linear."""
        weights = self.weights()
        inputs = {wire.word: weights[wire.word].clone().requires_grad_() for wire in fragment.wires}
        overlap = _dot(self.state(fragment, weights | inputs), self.state(assertion, weights))
        slopes = torch.autograd.grad(overlap, list(inputs.values()), materialize_grads=True)
        return torch.stack(slopes).numpy()

    def _prepare(self, plans: plan.Plans) -> plan.Plans:
        return plans

    def _run(
        self, stories: plan.Plans, order: np.ndarray, adam: Adam, batch: int
    ) -> tuple[np.ndarray, np.ndarray]:
        hidden = self.dimension * np.array(self.hidden, np.int64)
        activation = _ACTIVATIONS[self.activation][0]
        shape = feedforward.Shape(self.dimension, hidden, activation)
        loss = LOSSES.index(self.loss)
        return signals.call(
            feedforward.run,
            self.parameters,
            shape,
            self._lexicon,
            stories,
            order,
            adam,
            batch,
            loss,
        )


def _dot(story: dict[Wire, torch.Tensor], claim: dict[Wire, torch.Tensor]) -> torch.Tensor:
    return torch.stack([story[wire] @ vector for wire, vector in claim.items()]).sum()
