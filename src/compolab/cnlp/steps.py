"""The steps of a plan. Each takes all waiting rows at once and filters or widens them.

A row is a tuple: the call that it serves, then every value found so far.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compolab.cnlp import builtins
from compolab.cnlp.facts import Facts, Row
from compolab.cnlp.neural import Neural, Symbols
from compolab.cnlp.syntax import Clause, Goal
from compolab.cnlp.terms import Real, Struct, Term, Var, text
from compolab.errors import InputError

Pick = Callable[[Row], Row]
Step = Callable[[list[Row], Any], list[Row]]  # the second argument is the Solver


class Mode(NamedTuple):
    """The shape of a call: its arguments, with a variable for each known and unknown part."""

    name: str
    args: tuple[Term, ...]
    known: tuple[Var, ...]
    unknown: tuple[Var, ...]


class Network(NamedTuple):
    """One network of a bound predicate."""

    name: str
    predicate: Neural
    position: int

    def accepts(self, given: Row) -> bool:
        """A symbol outside the declared ones makes the goal false."""
        for kind, value in zip(self.predicate.others(self.position), given, strict=True):
            if isinstance(kind, Symbols) and value not in kind.number:
                check_symbol(value)
                return False
        return True


class Recipe(NamedTuple):
    """The name of a term that stands for a generated tensor: its generator and its goal."""

    network: Network
    site: str


class Call(NamedTuple):
    """The step that asks the memory cache for a predicate with rules."""

    mode: Mode
    key: Pick
    start: int  # the column of its first answer


class Classify(NamedTuple):
    """The step that waits for a classifier."""

    network: Network
    given: Pick
    column: int


class Voted(NamedTuple):
    """A goal in its voted place: how it is answered, and which arguments were known by then."""

    goal: Goal
    how: str
    known: tuple[bool, ...]
    step: Any


@dataclass(eq=False)
class Plan:
    """A clause, compiled for one mode."""

    clause: Clause
    head: Goal
    steps: list[Any] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # where each step was written, for errors
    voted: list[Voted] = field(default_factory=list)
    columns: dict[Var, int] = field(default_factory=dict)
    output: Pick = tuple
    generates: bool = False
    ends_in_tail_call: bool = False


def check_symbol(value: Term) -> None:
    """Refuse a tensor where a neural predicate takes a symbol."""
    if type(value) not in (int, str, Real) and not isinstance(getattr(value, "name", None), str):
        raise InputError("expected a symbol, but got a tensor. Check the order of the arguments.")


def constant(value: Term) -> Step:
    return lambda rows, _: [(*row, value) for row in rows]


def same(first: int, second: int) -> Step:
    return lambda rows, _: [row for row in rows if row[first] == row[second]]


def unpack(column: int, name: str, arity: int) -> Step:
    return lambda rows, _: [
        row + value.args
        for row in rows
        if type(value := row[column]) is Struct and value.name == name and len(value.args) == arity
    ]


def build(name: str, args: Pick) -> Step:
    return lambda rows, solver: [(*row, solver.store.struct(name, args(row))) for row in rows]


def look_up(facts: Facts, known: tuple[int, ...], key: Pick) -> Step:
    def step(rows: list[Row], solver: Any) -> list[Row]:
        index = facts.index(known)
        return solver.join(rows, [index.get(key(row), ()) for row in rows])

    return step


def generate(recipe: Recipe, given: Pick) -> Step:
    """The tensor stays a recipe until an answer or another network needs it."""
    return lambda rows, solver: [
        (*row, solver.store.struct(recipe, given(row)))
        for row in rows
        if recipe.network.accepts(given(row))
    ]


def symbol_only(column: int) -> Step:
    def step(rows: list[Row], _: Any) -> list[Row]:
        for row in rows:
            check_symbol(row[column])
        return rows

    return step


def holds(name: str, left: int, right: int) -> Step:
    test = builtins.TESTS.get(name) or builtins.COMPARISONS[name]
    return lambda rows, _: [row for row in rows if test(row[left], row[right])]


def compute(expression: Term, columns: dict[Var, int]) -> Step:
    def step(rows: list[Row], _: Any) -> list[Row]:
        values = builtins.evaluate(expression, rows, columns)
        return [(*row, v) for row, v in zip(rows, values, strict=True) if v is not None]

    return step


def count_between(low: int, high: int) -> Step:
    def step(rows: list[Row], solver: Any) -> list[Row]:
        spans = [range(row[low], row[high] + 1) for row in rows]
        if any(span.stop - span.start >= 2**62 for span in spans):
            raise InputError(f"cannot count up to {text(max(s.stop for s in spans) - 1):.40}.")
        return solver.join(rows, spans, widen=lambda row, number: (*row, number))

    return step
