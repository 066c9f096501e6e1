"""The differentiable mode: compiled queries, their exact probabilities, and learning from them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compolab.cnlp.diagrams import FALSE, TRUE, Choice, Diagram, decide
from compolab.cnlp.facts import Row
from compolab.cnlp.solver import Entry, Solver
from compolab.cnlp.steps import Network
from compolab.cnlp.store import Carriers, as_column
from compolab.cnlp.terms import Datum, replace
from compolab.cnlp.training import minimise
from compolab.compiling import compiled
from compolab.errors import InputError

PARENT, CHILD, CHOICE, CLASS = range(4)


@compiled
def _sum_paths(edges: Any, ends: Any, roots: Any, slots: Any, weights: Any) -> tuple[Any, Any]:
    """Each root's log probability, and its derivative by the log weight of each of its edges."""
    results, flows = np.empty(len(roots)), np.zeros(len(edges))
    start = 0
    for query in range(len(roots)):
        root, end = roots[query], ends[query]
        below = np.full(max(root, TRUE) + 1, -np.inf)
        below[TRUE] = 0.0
        for e in range(start, end):
            through = weights[slots[e]] + below[edges[e, CHILD]]
            below[edges[e, PARENT]] = np.logaddexp(below[edges[e, PARENT]], through)
        results[query] = below[root]
        reach = np.zeros(len(below))
        reach[root] = 1.0
        for e in range(end - 1, start - 1, -1):
            parent, child = edges[e, PARENT], edges[e, CHILD]
            if below[parent] > -np.inf:
                flows[e] = reach[parent] * np.exp(weights[slots[e]] + below[child] - below[parent])
                reach[child] += flows[e]
        start = end
    return results, flows


class _PathSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, edges: Any, sizes: Any, roots: Any, slots: Any) -> Any:
        results, flows = _sum_paths(edges, sizes.cumsum(), roots, slots, weights.numpy(force=True))
        ctx.saved = (flows, sizes, slots, len(weights))
        return torch.from_numpy(results)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, outer: Tensor) -> Any:
        flows, sizes, slots, count = ctx.saved
        inner = np.bincount(slots, flows * outer.numpy().repeat(sizes), minlength=count)
        return torch.from_numpy(inner).double(), None, None, None, None


def _array(values: Any) -> np.ndarray:
    if isinstance(values, Tensor):
        return values.numpy(force=True).reshape(-1)
    return np.ravel([values] if np.isscalar(values) else as_column(values))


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

    def __init__(self) -> None:
        self._edges: list[np.ndarray] = []
        self._roots: list[int] = []
        self._numbers: dict[Choice, int] = {}
        self._choices: list[tuple[Network, list[Any]]] = []

    def __len__(self) -> int:
        return len(self._roots)

    @property
    def edges(self) -> int:
        """The size of all circuits together. A step's time is proportional to its share."""
        return sum(map(len, self._edges))

    def extend(
        self, solver: Solver, entry: Entry, events: Sequence[Sequence[Row]], carriers: Carriers
    ) -> None:
        """Add a circuit for each event: that at least one of its answers to `entry` holds."""
        diagram, choices, roots = decide(solver, entry, events)
        if carriers:
            own = {term: Datum(torch.stack(given).mean(dim=0)) for term, given in carriers.items()}
            choices = [(n, tuple(replace(t, own, solver.store) for t in row)) for n, row in choices]
        for choice in choices:
            if choice not in self._numbers:
                self._numbers[choice] = len(self._choices)
                values = [column[0] for column in solver.perception.columns([choice[1]])]
                self._choices.append((choice[0], values))
        numbers = [self._numbers[choice] for choice in choices]
        for root in roots:
            self._add(diagram, root, numbers)

    def _add(self, diagram: Diagram, root: int, choices: list[int]) -> None:
        reached, stack = {FALSE, TRUE, root}, [root]
        while stack:
            new = set(diagram.nodes[stack.pop()][1]) - reached
            reached |= new
            stack.extend(new)
        local = {node: number for number, node in enumerate(sorted(reached))}  # children first
        edges = [
            (parent, local[child], choices[int(diagram.nodes[node][0])], chosen)
            for node, parent in local.items()
            for chosen, child in enumerate(diagram.nodes[node][1])
            if child != FALSE
        ]
        self._edges.append(np.array(edges, dtype=np.int32).reshape(-1, 4))
        self._roots.append(local[root])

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
        parts = [self._edges[number] for number in chosen]
        edges = np.concatenate([np.empty((0, 4), np.int32), *parts])
        used, inverse = np.unique(edges[:, CHOICE], return_inverse=True)
        by_network: dict[Network, list[int]] = defaultdict(list)
        for place, number in enumerate(used.tolist()):
            by_network[self._choices[number][0]].append(place)
        weights, offsets, total = [torch.empty(0).double()], np.zeros(len(used), np.int64), 0
        for (name, predicate, position), places in by_network.items():
            columns = zip(*(self._choices[number][1] for number in used[places]), strict=True)
            try:
                inputs = predicate.encode(position, list(columns))
                logits = predicate.logits(position, [x.detach() if detach else x for x in inputs])
            except InputError as error:
                raise InputError(f"query, in {name}: {error}") from None
            weights.append(logits.cpu().double().log_softmax(dim=1).flatten())
            offsets[places] = total + logits.shape[1] * np.arange(len(places))
            total += logits.numel()
        sizes = np.array([len(part) for part in parts], np.int64)
        roots = np.array([self._roots[number] for number in chosen], np.int64)
        slots = offsets[inverse] + edges[:, CLASS]
        return _PathSum.apply(torch.cat(weights), edges, sizes, roots, slots)

    def fit(self, true: Any = None, **options: Any) -> list[float]:
        """Train the classifiers to make every query true, or each as the booleans `true` say.

        `options` go to `minimise`. Returns the loss of each step. Queries whose truth no network
        can change teach nothing, and are passed over.
        """
        wanted = (
            torch.ones(len(self), dtype=torch.bool) if true is None else torch.tensor(_array(true))
        )
        if wanted.shape != (len(self),) or wanted.dtype != torch.bool:
            raise InputError(f"fit: give one boolean for each of the {len(self)} queries.")
        undecided = (torch.tensor(self._roots) > TRUE).nonzero().flatten()
        if not len(undecided):
            raise InputError("fit: no query depends on a network. Check the rules and the values.")

        def loss(batch: Tensor) -> Tensor:
            yes = self._log_probability(undecided[batch].tolist(), detach=True)
            no = torch.log(-torch.expm1(yes.clamp(max=-1e-12)))
            return -torch.where(wanted[undecided[batch]], yes, no).mean()

        networks = dict.fromkeys(network for network, _ in self._choices)
        modules = [predicate.networks[str(position)] for _, predicate, position in networks]
        return minimise(loss, modules, len(undecided), **options)
