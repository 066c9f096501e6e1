"""The paper's classical model: a vector a noun, joined by direct sum, and a network a word."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from compolab.aspects.values import choice
from compolab.discocirc import plan
from compolab.discocirc.diagram import Diagram, Effect, Wire
from compolab.discocirc.instance import Assertion
from compolab.discocirc.kernels import calling, feedforward
from compolab.discocirc.kernels.adam import Adam
from compolab.discocirc.kernels.loss import LOSSES
from compolab.discocirc.model import Model, Stories, Weights
from compolab.discocirc.signature import PerType, of_type, per_type
from compolab.errors import InputError

MAX_TRAINING_GB = 4
_ACTIVATIONS: dict[str | None, Any] = {
    None: torch.clone,
    "relu": torch.relu,
    "mish": torch.nn.functional.mish,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}
Vectors = dict[Wire, torch.Tensor]


@dataclass(kw_only=True, eq=False)
class Neural(Model):
    """Feed-forward boxes without biases, trained by softmax cross-entropy on the overlaps.

    The paper's Linear is `activation=None`, Flat is `hidden=()`, and Hidden(2, 2) is
    `hidden=(2, 2)`: hidden layers of that many times `dimension` units. The defaults are its
    Flat model for productivity. `loss="softmax"` is that of `Quantum`. `dimension` may map each
    type to its own; a box's hidden layers then go by its widest wire.

    >>> from compolab import babi
    >>> train = babi.generate([2, 3], 200)
    >>> Neural(dimension=12, activation=None).fit(train, progress=False).accuracy(train) > 0.8
    True
    """

    epochs: int = 50
    learning_rate: float = 5e-4
    batch_size: int = 4
    dimension: PerType = 12
    hidden: tuple[int, ...] = ()
    activation: str | None = "mish"
    loss: str = "logistic"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.dimension = per_type(self.dimension, "dimension", 1, 256)
        self.loss = choice(self.loss, "loss", ("logistic", "softmax"))
        self.activation = choice(self.activation, "activation", _ACTIVATIONS)
        listed = isinstance(self.hidden, tuple | list) or getattr(self.hidden, "ndim", 0) == 1
        if not listed or len(self.hidden) > 8 or any(n not in range(1, 9) for n in self.hidden):
            raise InputError(
                f"hidden is {self.hidden!r:.60}. Give up to 8 factors of 1 to 8: (2, 2)."
            )
        self.hidden = tuple(map(int, self.hidden))

    def size_of(self, kind: str) -> int:
        """The type's dimension."""
        return of_type(self.dimension, kind, "dimension")

    def _size(self, arity: int, role: str) -> int:
        return sum(m * n for m, n in self._layer_shapes(arity))

    def _layer_shapes(self, arity: int) -> list[tuple[int, int]]:
        wires = self.sizes(arity)
        sizes = [sum(wires), *(max(wires) * factor for factor in self.hidden), sum(wires)]
        return [(m, n) for n, m in pairwise(sizes)] if arity else [(sum(wires), 1)]

    def initial(self, arity: int, rng: np.random.Generator) -> np.ndarray:
        """A noun of about unit length, or layers drawn as torch.nn.Linear draws them."""
        shapes = self._layer_shapes(arity)
        if arity == 0:
            return rng.normal(size=shapes[0][0]) / np.sqrt(shapes[0][0])
        return np.concatenate([rng.uniform(-1, 1, m * n) / np.sqrt(n) for m, n in shapes])

    def state(self, diagram: Assertion, weights: Weights, inputs: Vectors | None = None) -> Vectors:
        """The vector at the end of each wire, which starts as its noun or as its `inputs`."""
        find, arity = self.lexicon.find, self.lexicon.arity
        if isinstance(diagram, Effect):
            pieces = weights[find(diagram)].split(list(arity[find(diagram)].sizes))
            return dict(zip(diagram.wires, pieces, strict=True))
        vectors = dict(inputs or {wire: weights[find(wire)] for wire in diagram.wires})
        for box in diagram.boxes:
            word, signal = find(box), torch.cat([vectors[wire] for wire in box.wires])
            for matrix in weights[word].split([m * n for m, n in self._layer_shapes(arity[word])]):
                signal = _ACTIVATIONS[self.activation](matrix.reshape(-1, len(signal)) @ signal)
            vectors.update(zip(box.wires, signal.split(list(arity[word].sizes)), strict=True))
        return vectors

    def definition(self, question: Any, weights: Weights) -> torch.Tensor:
        """The dot product of the asked wires with each assertion's."""
        story = self.state(question.story, weights)
        return torch.stack([_dot(story, self.state(c, weights)) for c in question.assertions])

    @torch.inference_mode(False)
    @torch.enable_grad()
    def effect(self, fragment: Diagram, assertion: Assertion) -> np.ndarray:
        """The overlap's gradient in the fragment's inputs, at its nouns; exact for Linear.

        It has a row for each wire, with zeros past the wire's dimension.
        """
        weights, find = self.weights(), self.lexicon.find
        inputs = {wire: weights[find(wire)].clone().requires_grad_() for wire in fragment.wires}
        overlap = _dot(self.state(fragment, weights, inputs), self.state(assertion, weights))
        slopes = torch.autograd.grad(overlap, list(inputs.values()), materialize_grads=True)
        return torch.nn.utils.rnn.pad_sequence(list(slopes), batch_first=True).numpy()

    def _prepare(self, planned: plan.Plan) -> tuple[feedforward.Layout, np.ndarray, np.ndarray]:
        circuits, questions, phrases = planned.circuits, planned.questions, planned.phrases
        shapes = [self._layer_shapes(arity) for arity in self.lexicon.arity.values()]
        rows, columns = np.array([shape for word in shapes for shape in word]).T
        boxes = [box for phrase in phrases for box in phrase.boxes]
        layout = feedforward.Layout(
            plan.starts(len(phrase.boxes) for phrase in phrases),
            np.array([word for word, _ in boxes], np.int64),
            plan.starts(len(positions) for _, positions in boxes),
            np.array([at for _, positions in boxes for at in positions], np.int64),
            plan.starts(map(len, shapes)),
            np.stack([plan.starts(rows * columns)[:-1], rows, columns], axis=1),
            plan.within_runs(circuits.wire_size, circuits.wire_start),
            plan.totals(circuits.wire_size, circuits.wire_start),
            feedforward.ACTIVATIONS.index(self.activation),
        )
        by_word = plan.totals(rows + columns, layout.layer_start)
        by_phrase = plan.totals(by_word[layout.box_word], layout.box_start)
        taped = plan.totals(by_phrase[circuits.op_phrase], circuits.op_start)
        candidates = questions.candidate_start[questions.choice_start]
        wires, tape = (
            size[questions.story] + plan.totals(size[questions.assertion], candidates)
            for size in (layout.circuit_size, taped)
        )
        return layout, wires, tape

    def _run(
        self, stories: Stories, order: np.ndarray, adam: Adam, batch: int
    ) -> tuple[np.ndarray, np.ndarray]:
        (layout, wires, tape), planned = stories.prepared, stories.plan
        if batch:
            plan.refuse_wide(-(-8 * tape // 10**9), MAX_TRAINING_GB, "GB")
        widest = layout.layers[:, 1:].max()
        scores, losses = np.zeros(len(planned.questions.assertion)), np.zeros(len(order))
        work = feedforward.Work(  # type: ignore[call-arg]
            *np.empty((2, wires.max(initial=0))),
            _aligned(tape.max(initial=0) if batch else 2 * widest),
            _aligned(widest),
            _aligned(widest),
            np.empty(len(scores)),
        )
        arrays = self.parameters, layout, work, planned.circuits, planned.questions
        gradient = _aligned(len(adam.gradient))
        settings = order, adam._replace(gradient=gradient), batch, LOSSES.index(self.loss)
        calling.call(feedforward.run, *arrays, *settings, scores, losses)
        adam.gradient[:] += gradient
        return scores, losses


def _aligned(size: int) -> np.ndarray:
    """Zeros that start on a cache line, as numpy's do not; wide layers run faster for it."""
    room = np.zeros(size + 8)
    return room[-room.ctypes.data % 64 // 8 :][:size]


def _dot(story: Vectors, claim: Vectors) -> torch.Tensor:
    return torch.stack([story[wire] @ vector for wire, vector in claim.items()]).sum()
