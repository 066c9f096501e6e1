"""The base of the semantics that can forget: real matrices that preserve a discard."""

from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np
import torch

from compolab.aspects.values import choice
from compolab.discocirc import plan
from compolab.discocirc.diagram import Diagram, Question
from compolab.discocirc.kernels import network, signals
from compolab.discocirc.kernels.adam import Adam, adam_step
from compolab.discocirc.kernels.loss import LOSSES
from compolab.discocirc.tensors import MAX_BITS, TensorModel, act, to_front
from compolab.errors import InputError

MAX_TRAINING_BYTES = 4_000_000_000


@dataclass(kw_only=True, eq=False)
class Process(TensorModel):
    """A semantics given by `discard`, `initial` and `matrices`; the rest comes with this class.

    A wire holds `len(discard)` real numbers, a power of two, and wires join by tensor product.
    Every box must preserve the discard (`discard @ box == discard`, on all its wires), since
    that is what lets the planner drop sentences. An assertion is daggered by transposing it.

    The "contrast" loss is logistic in 8 (s_true - s_false) / (s_true + s_false).
    """

    loss: str = "contrast"

    discard: ClassVar[tuple[float, ...]]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.loss = choice(self.loss, "loss", LOSSES)
        if len(self.discard) not in (2, 4, 8):
            raise InputError(f"discard has {len(self.discard)} numbers. A wire holds 2, 4 or 8.")

    def definition(self, question: Question, weights: dict[str, torch.Tensor]) -> torch.Tensor:
        """The dot product of each assertion's state with the story's, other wires discarded."""
        story = to_front(self.state(question.story, weights), question.story, question.yes.wires)
        claims = torch.stack(
            [self.state(a, weights).flatten() for a in (question.yes, question.no)]
        )
        return claims @ story @ self._discards(len(question.story.wires) - 2)

    def effect(self, fragment: Diagram, assertion: Diagram) -> np.ndarray:
        """The daggered assertion and the discards, pulled back through the fragment's boxes."""
        weights, count = self.weights(), len(fragment.wires)
        ends = torch.outer(self.state(assertion, weights).flatten(), self._discards(count - 2))
        axes = [fragment.wires.index(wire) for wire in assertion.wires]
        effect = ends.reshape([len(self.discard)] * count).movedim([0, 1], axes)
        for box in reversed(fragment.boxes):
            effect = act(self.matrix(box.word, weights).T, effect, fragment, box.wires)
        return effect.numpy()

    @property
    def _bits(self) -> int:
        return len(self.discard).bit_length() - 1

    def _discards(self, wires: int) -> torch.Tensor:
        one = torch.tensor(self.discard, dtype=torch.float64)
        return reduce(torch.kron, [one] * wires, torch.ones(1, dtype=torch.float64))

    def _prepare(self, plans: plan.Plans) -> network.Schedule:
        stories = signals.call(network.schedule, plans, self._bits)
        plan.refuse_wide(stories.width, MAX_BITS // self._bits, "wires")
        return stories

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _run(
        self, stories: network.Schedule, order: np.ndarray, adam: Adam, batch: int
    ) -> tuple[np.ndarray, np.ndarray]:
        if batch:  # the backward pass keeps a state for each sentence
            needed = np.diff(stories.start) * 16.0 * len(self.discard) ** stories.width
            plan.refuse_wide(np.ceil(needed / 1e9).astype(int), MAX_TRAINING_BYTES // 10**9, "GB")
        tables, discard = _Tables(self), np.array(self.discard, np.float64)
        tables.check_discard()
        overlaps, losses = np.empty((len(order), 2)), np.empty(len(order))
        size = batch or max(len(order), 1)
        for first in range(0, len(order), size):
            chosen = order[first : first + size]
            flat = torch.from_numpy(self.parameters).requires_grad_(batch > 0)
            tensors = tables.build(flat, stories.asked[chosen])
            phrases, states, effects = (t.detach().contiguous().numpy() for t in tensors)
            found, lost, *slopes = signals.call(
                network.run,
                phrases,
                states,
                discard,
                effects,
                stories,
                chosen,
                LOSSES.index(self.loss),
                batch > 0,
            )
            overlaps[first : first + size], losses[first : first + size] = found, lost
            if batch:
                (gradient,) = torch.autograd.grad(
                    tensors, flat, list(map(torch.from_numpy, slopes))
                )
                adam_step(adam, self.parameters, gradient.numpy(), len(chosen))
        return overlaps, losses


class _Tables:
    """Turns parameters into the kernel's tensors in a few torch calls, whatever the vocabulary."""

    def __init__(self, model: Process) -> None:
        self.model, lexicon = model, model._lexicon
        arities = np.array([plan.ARITY.get(word, 0) for word in model.words])
        groups = [np.flatnonzero(arities == arity) for arity in range(3)]
        self.columns = [
            torch.tensor([range(*lexicon.start[word : word + 2]) for word in group])
            for group in groups
        ]
        rank = np.zeros(len(arities), np.int64)
        for group in groups:
            rank[group] = np.arange(len(group))
        self.noun_row = torch.from_numpy(np.where(arities == 0, rank, 0))
        # `build` stacks an identity, one-wire boxes on either wire, and two-wire boxes.
        rows = 1 + lexicon.phrase_sides * len(groups[1]) + rank[lexicon.phrase_words]
        rows[np.arange(rows.shape[1]) >= lexicon.phrase_length[:, None]] = 0
        rows = np.vstack([rows, 0 * rows[:1]])[:, : lexicon.phrase_length.max()]
        distinct, phrase_row = np.unique(rows, axis=0, return_inverse=True)
        self.box_rows, self.phrase_row = torch.from_numpy(distinct.T), torch.from_numpy(phrase_row)

    def check_discard(self) -> None:
        """Refuse boxes for which dropping sentences would change the answer."""
        model = self.model
        for arity in (1, 2):
            boxes = model.matrices(torch.from_numpy(model.parameters)[self.columns[arity]], arity)
            discard = model._discards(arity)
            if (discard @ boxes - discard).abs().max() > 1e-6:
                raise InputError(
                    f"{type(model).__name__} has a box on {arity} wires that does not preserve the "
                    "discard. Make `matrices` give boxes with discard @ box == discard."
                )

    def build(self, flat: torch.Tensor, asked: np.ndarray) -> tuple[torch.Tensor, ...]:
        nouns, single, double = (
            self.model.matrices(flat[columns], arity) for arity, columns in enumerate(self.columns)
        )
        wire = torch.eye(len(self.model.discard), dtype=flat.dtype)[None]
        single = single.contiguous()
        boxes = torch.cat(
            [torch.kron(wire, wire), torch.kron(single, wire), torch.kron(wire, single), double]
        )
        phrases = reduce(lambda before, box: box @ before, boxes[self.box_rows])[self.phrase_row]
        states = nouns[self.noun_row, :, 0]
        person, place = states[torch.from_numpy(asked.T)]
        pairs = (person[:, :, None] * place[:, None, :]).flatten(1)
        effects = torch.einsum("aij,sj->sia", phrases[[plan.YES, plan.NO]], pairs)
        return phrases.flatten(1), states, effects
