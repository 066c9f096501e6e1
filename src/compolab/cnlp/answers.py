"""Answers and their proofs."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from torch import Tensor

from compolab.cnlp import display
from compolab.cnlp.language.clauses import HELPER, Clause
from compolab.cnlp.language.store import spelling
from compolab.cnlp.language.terms import (
    Compound,
    Row,
    Struct,
    Term,
    replace,
    substitute,
    text,
    value_of,
)
from compolab.cnlp.search.solver import Derivation, Entry, Solver
from compolab.cnlp.search.steps import Call, Voted

MAX_LINES = 200
_NEURAL = ("classifier", "generator", "embedding")


class Answer(Mapping[str, Any]):
    """The values that make a query true, by variable name, with the `proof`.

    In the differentiable mode it also has a `probability`, a torch scalar with its gradient.
    """

    __slots__ = ("_drawn", "_entry", "_names", "_solver", "_terms", "probability")

    def __init__(self, names: Mapping[str, int], terms: Row, entry: Entry, solver: Solver) -> None:
        self._names, self._terms, self._entry, self._solver = names, terms, entry, solver
        self._drawn: Mapping[Struct, Tensor] = {}
        self.probability: Tensor | None = None

    def __getitem__(self, name: str) -> Any:
        return self._value(self._terms[self._names[spelling(name)]])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __bool__(self) -> bool:
        return True  # the "yes" to a ground query has no variables

    def __repr__(self) -> str:
        values = ", ".join(f"{name} = {text(value)}" for name, value in self.items()) or "yes"
        return values if self.probability is None else f"{values} ({self.probability.item():.4g})"

    def _value(self, term: Term) -> Any:
        return value_of(term, self._leaf)

    def _leaf(self, term: Term) -> Any:
        if type(term) is not Struct:
            return self._solver.store.shown(term)
        return self._drawn[term] if term in self._drawn else self._solver.perception.pin(term)

    @property
    def proof(self) -> "Proof":
        """The first derivation found. For a query of several goals, they are its premises."""
        chain = _chain(self._entry, self._terms)
        plan = chain[0][0]
        query = Proof(self, Compound("query", ()), "query", (), chain)
        return query.premises[0] if len(plan.voted) == 1 else query


def _chain(entry: Entry, answer: Row) -> list[Derivation]:
    """An answer's derivation, then those of the tail calls that led to it, innermost first."""
    chain = [entry.answers[answer][0]]
    while via := chain[-1][1][0].via:
        chain.append((via[0], via[1] + answer))
    return chain


class Proof:
    """One step of reasoning. `print` it for the whole tree, or `draw` it.

    `goal` is the ground goal, and `known` says which arguments were known when it was voted.
    `how` is "rule", "facts", "classifier", "generator", "embedding", "chance", "negation",
    "collection", "built-in" or "query". A rule has its `clause`, and `premises` in the order of the
    vote.
    """

    def __init__(
        self,
        answer: Answer,
        goal: Compound,
        how: str,
        known: tuple[bool, ...],
        chain: list[Derivation] | None = None,
        link: int | None = None,
        redrawn: tuple[dict, ...] = (),
    ) -> None:
        self.goal, self.how, self.known = goal, how, known
        self._answer, self._chain, self._redrawn = answer, chain or [], redrawn
        self._link = len(self._chain) - 1 if link is None else link
        self.clause: Clause | None = chain[self._link][0].clause if chain else None

    @cached_property
    def premises(self) -> list["Proof"]:
        """The proofs of the rule's goals, made on demand, since a proof can be very deep."""
        if not self._chain:
            return []
        return [
            self._premise(voted)
            for voted in self._chain[self._link][0].voted
            if voted.goal.written is not None or not voted.goal.name.startswith(HELPER)
        ]

    def _value(self, term: Term, bindings: dict) -> Any:
        store = self._answer._solver.store
        term = substitute(term, bindings, store)
        for new in self._redrawn:
            term = replace(term, new, store)
        return self._answer._value(term)

    def _premise(self, voted: Voted) -> "Proof":
        answer, (plan, row), call = self._answer, self._chain[self._link], voted.step
        bindings = {variable: row[column] for variable, column in plan.columns.items()}
        if voted.goal.written is None:
            goal = Compound(
                voted.goal.name, tuple(self._value(a, bindings) for a in voted.goal.args)
            )
        else:
            goal = self._value(voted.goal.written, bindings)
            goal = goal if isinstance(goal, Compound) else Compound(goal, ())
        known = voted.known if voted.goal.written is None or voted.how in _NEURAL else ()
        if voted.how != "rule":
            return Proof(answer, goal, voted.how, known)
        if self._link and voted is plan.voted[-1] and type(call) is Call:
            chain, link = self._chain, self._link - 1
        else:
            found = row[call.start : call.start + len(call.mode.unknown)]
            chain = _chain(answer._solver.cache[call.mode][call.key(row)], found)
            link = len(chain) - 1
        clause, below = chain[link][0].clause, chain[link][0].voted
        if len(clause.body) == 1 and (
            clause.body[0] is clause.head  # the way to a predicate's own facts or networks
            or (clause.body[0].name.startswith(HELPER) and below[0].how in _NEURAL)
        ):
            return Proof(answer, goal, below[0].how, known)
        new = (row[plan.redrawn[call.start]],) if call.start in plan.redrawn else ()
        how = "rule" if clause.body else "facts"
        return Proof(answer, goal, how, known, chain, link, (*filter(None, new), *self._redrawn))

    def walk(self) -> Iterator[tuple[int, "Proof"]]:
        """Every step with its depth, each before its premises."""
        stack = [(0, self)]
        while stack:
            depth, proof = stack.pop()
            yield depth, proof
            stack.extend((depth + 1, premise) for premise in reversed(proof.premises))

    def draw(self, axes: Any = None) -> Any:
        """Draw the reasoning graph with its images, and return the matplotlib figure."""
        return display.draw_proof(self, axes)

    def __repr__(self) -> str:
        lines: list[str] = []
        for depth, proof in self.walk():
            if len(lines) == MAX_LINES:
                return "\n".join([*lines, "... (walk() gives the rest)"])
            lines.append(f"{'  ' * depth}{proof.goal}  [{proof.how}]")
        return "\n".join(lines)


class Answers(list[Answer]):
    """The answers to one query: a list, which a notebook shows as a table with images inline."""

    def _repr_html_(self) -> str:
        return display.answer_table(self)
