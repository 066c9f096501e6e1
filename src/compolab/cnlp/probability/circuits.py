"""The differentiable mode: compiled queries, their exact probabilities, and learning from them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compolab.cnlp.language.store import Carriers, Store, as_column
from compolab.cnlp.language.terms import Datum, replace
from compolab.cnlp.neural.evaluation import Evaluation
from compolab.cnlp.neural.training import minimise
from compolab.cnlp.probability.diagrams import CHOICE, OUTCOME, TRUE, Diagram, decide
from compolab.cnlp.probability.ground import Choice, Ground
from compolab.cnlp.probability.sums import log_sums
from compolab.errors import InputError


def _array(values: Any) -> np.ndarray:
    if isinstance(values, Tensor):
        return values.numpy(force=True).reshape(-1)
    return np.ravel([values] if np.isscalar(values) else as_column(values))


def weigh(choices: Sequence[Choice], evaluation: Evaluation) -> tuple[Tensor, np.ndarray]:
    """The log weights of all outcomes in one vector, and where each choice's start."""
    by_chooser = defaultdict(list)
    for place, (chooser, _) in enumerate(choices):
        by_chooser[chooser].append(place)
    weights, starts, total = [torch.empty(0).double()], np.zeros(len(choices), np.int64), 0
    for chooser, places in by_chooser.items():
        logs = chooser.log_weights(evaluation, [(choices[place][1], None) for place in places])
        weights.append(logs.flatten())
        starts[places] = total + logs.shape[1] * np.arange(len(places))
        total += logs.numel()
    return torch.cat(weights), starts


def given_evidence(joint: Tensor, evidence: Tensor) -> Tensor:
    """Conditional log probabilities."""
    if evidence.isneginf().any():
        raise InputError("The evidence has probability 0. Check that its parts can hold together.")
    return joint - evidence


def _side_by_side(diagrams: Sequence[Diagram]) -> Diagram:
    if len(diagrams) == 1:
        return diagrams[0]
    starts = np.cumsum([0, *(diagram.nodes - 2 for diagram in diagrams)], dtype=np.int32)
    edges = np.concatenate([diagram.edges for diagram in diagrams])
    shifts = starts[:-1].repeat([len(diagram.edges) for diagram in diagrams])
    edges[:, :CHOICE] += shifts[:, None] * (edges[:, :CHOICE] > TRUE)
    roots = np.stack([diagram.roots for diagram in diagrams])
    return Diagram(edges, (roots + starts[:-1, None] * (roots > TRUE)).ravel(), int(starts[-1]) + 2)


class Circuits:
    """Queries that `Program.compile` has grounded, so that only the networks run at each step.

    >>> from compolab.cnlp import Neural, Program, Symbols, Tensors
    >>> coin = Neural([Tensors(1), Symbols([0, 1])], {1: torch.nn.Linear(1, 2)})
    >>> program = Program.parse("heads(A, B, N) :- coin(A, X), coin(B, Y), N is X + Y.")
    >>> up, down = torch.ones(1), -torch.ones(1)
    >>> tosses = program.bind("coin", coin).compile(
    ...     "heads(A, B, N)", A=[up, up, down], B=[up, down, down], N=[2, 1, 0])
    >>> _ = tosses.fit(epochs=100, rate=0.1)
    >>> program.query("coin(T, Side)", T=up)
    [Side = 1]
    """

    def __init__(
        self, store: Store | None = None, sources: Sequence[Any] = (), evidence: bool = False
    ) -> None:
        self._store, self._sources, self._has_evidence = store or Store(), sources, evidence
        self._diagrams: list[Diagram] = []
        self._numbers: dict[Choice, int] = {}
        self._choices: list[Choice] = []

    def __len__(self) -> int:
        return len(self._diagrams)

    @property
    def edges(self) -> int:
        """The size of all circuits together. A step's time is proportional to its share."""
        return sum(len(diagram.edges) for diagram in self._diagrams)

    def append(self, ground: Ground, carriers: Carriers) -> None:
        """Add a query. Where its tensors carry a gradient, its choices are its own."""
        diagram, choices = decide(ground), ground.choices
        if carriers:
            own = {term: Datum(torch.stack(given).mean(dim=0)) for term, given in carriers.items()}
            choices = [(c, tuple(replace(t, own, self._store) for t in row)) for c, row in choices]
        for choice in choices:
            if self._numbers.setdefault(choice, len(self._choices)) == len(self._choices):
                self._choices.append(choice)
        numbers = np.array([self._numbers[choice] for choice in choices], np.int32)
        diagram.edges[:, CHOICE] = numbers[diagram.edges[:, CHOICE]]
        self._diagrams.append(diagram)

    def log_probability(self, queries: Any = None) -> Tensor:
        """The log probability that each query has an answer, for all or for some.

        `queries` holds their numbers, or a boolean for each query. The result has a gradient, and
        is -inf for a query that no choice of classes makes true.
        """
        return self._log_probability(self._chosen(queries), detach=False)

    def _chosen(self, queries: Any) -> list[int]:
        if queries is None or isinstance(queries, slice):
            return list(range(len(self))[queries or slice(None)])
        picked = _array(queries)
        try:
            return np.arange(len(self))[picked].tolist() if picked.size else []
        except IndexError:
            raise InputError(
                f"log_probability: give whole numbers below {len(self)}, or a boolean a query."
            ) from None

    def _log_probability(self, chosen: list[int], detach: bool) -> Tensor:
        if not chosen:
            return torch.empty(0).double()
        diagram = _side_by_side([self._diagrams[number] for number in chosen])
        is_used = np.bincount(diagram.edges[:, CHOICE], minlength=len(self._choices)) > 0
        used, places = is_used.nonzero()[0], np.zeros(len(is_used), np.int64)
        evaluation = Evaluation(self._store.shown, detach=detach)
        weights, places[used] = weigh([self._choices[n] for n in used.tolist()], evaluation)
        slots = places[diagram.edges[:, CHOICE]] + diagram.edges[:, OUTCOME]
        index = np.arange(len(weights))[:, None]
        logs = log_sums(weights, index, diagram, slots).reshape(len(chosen), -1)
        return (
            given_evidence(logs[:, :-1], logs[:, -1:]) if self._has_evidence else logs
        ).flatten()

    def fit(self, true: Any = None, **options: Any) -> list[float]:
        """Train the networks and the learned probabilities to make every query true, or each as
        the booleans `true` say.

        `options` go to `minimise`. Returns the loss of each step. Queries whose truth no choice
        can change teach nothing, and are passed over.
        """
        wanted = (
            torch.ones(len(self), dtype=torch.bool) if true is None else torch.tensor(_array(true))
        )
        if wanted.shape != (len(self),) or wanted.dtype != torch.bool:
            raise InputError(f"fit: give one boolean for each of the {len(self)} queries.")
        undecided = torch.tensor([n for n, d in enumerate(self._diagrams) if d.roots[0] > TRUE])
        if not len(undecided):
            raise InputError("fit: no query depends on a network. Check the rules and the values.")

        def loss(batch: Tensor) -> Tensor:
            yes = self._log_probability(undecided[batch].tolist(), detach=True)
            no = torch.log(-torch.expm1(yes.clamp(max=-1e-12)))
            return -torch.where(wanted[undecided[batch]], yes, no).mean()

        # Looked up now, since a predicate may have been given another network since `compile`.
        modules = [source.module for source in self._sources]
        return minimise(loss, modules, len(undecided), **options)
