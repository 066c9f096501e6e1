"""What the networks say during one query: classes read, and tensors generated."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor

from compolab.cnlp.facts import Row
from compolab.cnlp.neural import Tensors
from compolab.cnlp.steps import Classify, Network
from compolab.cnlp.store import Store
from compolab.cnlp.terms import Datum, Struct, Term, text, value_of


class Perception:
    """Runs each network on each input at most once."""

    def __init__(self, store: Store, seed: int) -> None:
        self.store, self.seed = store, seed
        self.best: dict[Network, dict[Row, Sequence[Row]]] = defaultdict(dict)
        self._pinned: dict[Struct, Tensor] = {}

    def columns(self, inputs: Sequence[Row]) -> list[list[Any]]:
        """Rows of terms as columns of Python values."""
        return [
            [term.tensor if type(term) is Datum else value_of(term, self._leaf) for term in column]
            for column in zip(*inputs, strict=True)
        ]

    def _leaf(self, term: Term) -> Any:
        return self.pin(term) if type(term) is Struct else self.store.shown(term)

    def classify(self, network: Network, inputs: Iterable[Row]) -> None:
        """Record in `best` the best class for each input."""
        best, kinds = self.best[network], network.predicate.others(network.position)
        wanted = dict.fromkeys(given for given in inputs if given not in best)
        if not all(isinstance(kind, Tensors) for kind in kinds):
            best.update((given, ()) for given in wanted if not network.accepts(given))
        elif len(kinds) == 1 and not best:
            # Read the query's other tensors now, so that a long list takes one pass, not many.
            fits = kinds[0].fits  # type: ignore[union-attr]
            wanted.update(dict.fromkeys((d,) for d in self.store.data if fits(d.tensor)))
        if new := [given for given in wanted if given not in best]:
            classes = network.predicate.classify(network.position, *self.columns(new))
            best.update(zip(new, [((self.store.term(found),),) for found in classes], strict=True))

    def every_class(self, step: Classify, rows: list[Row]) -> list[Sequence[Row]]:
        """All that the classifier could say about each row, for the differentiable mode."""
        network = step.network
        kind: Any = network.predicate.arguments[network.position]
        classes = [(value,) for value in kind.terms]
        inputs = list(map(step.given, rows))
        options = {g: classes if network.accepts(g) else () for g in dict.fromkeys(inputs)}
        return [options[given] for given in inputs]

    def pin(self, term: Struct) -> Tensor:
        """Generate a tensor for good: once a network has read it, all answers show that one."""
        if term not in self._pinned:
            label = f"{self.seed} {term.name.site} {text(list(term.args))}"
            self._pinned[term] = self._generate([term], zlib.crc32(label.encode()))[0]
        return self._pinned[term]

    def _generate(self, terms: list[Struct], seed: int) -> Tensor:
        network = terms[0].name.network
        columns = self.columns([term.args for term in terms])
        return network.predicate.generate(network.position, *columns, seed=seed)

    def draw(self, answers: Sequence[Sequence[Term]]) -> list[dict[Struct, Tensor]]:
        """Fresh tensors for the recipes in each answer, in one pass through each generator."""
        drawn: list[dict[Struct, Any]] = [{} for _ in answers]
        for found, answer in zip(drawn, answers, strict=True):
            for term in answer:
                value_of(term, lambda leaf: type(leaf) is Struct and found.setdefault(leaf))  # noqa: B023
        orders: dict[Network, list[tuple[dict, Struct]]] = defaultdict(list)
        for found in drawn:  # a tensor that another is generated from must be shown as it was used
            self.columns([(arg,) for term in found for arg in term.args])
        for found in drawn:
            for term in found:
                found[term] = self._pinned.get(term)
                if found[term] is None:
                    orders[term.name.network].append((found, term))
        for number, order in enumerate(orders.values()):
            seed = zlib.crc32(f"{self.seed} {number}".encode())
            tensors = self._generate([term for _, term in order], seed)
            for (found, term), tensor in zip(order, tensors, strict=True):
                found[term] = tensor
        return drawn
