"""A program: its facts, rules and neural predicates, and the queries that it answers."""

import gc
import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor

from compolab.cnlp.answers import Answer, Answers
from compolab.cnlp.builtins import BUILTINS
from compolab.cnlp.circuits import Circuits
from compolab.cnlp.facts import Facts, Row
from compolab.cnlp.neural import Neural
from compolab.cnlp.solver import Entry, Solver, TooMany
from compolab.cnlp.steps import Mode
from compolab.cnlp.store import Carriers, Store, as_column, spelling
from compolab.cnlp.syntax import Clause, Goal, Indicator, parse_program, parse_query
from compolab.cnlp.terms import Real, Var, variables
from compolab.cnlp.voting import Definition, Planner
from compolab.errors import InputError, whole
from compolab.storage import PathLike

STEPS_PER_QUERY = 1000
SYMBOLS_PER_ROUND = 4000


@contextmanager
def _without_collector() -> Iterator[None]:
    """Rows are many small tuples that all stay alive, so scanning them for garbage is wasted."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Program:
    """A knowledge base. It can grow at any time, and nothing is retrained when it does.

    >>> program = Program.parse("edge(a, b). edge(b, a). path(X, Y) :- edge(X, Y).")
    >>> _ = program.add("path(X, Y) :- path(X, Z), edge(Z, Y).")
    >>> program.query("path(a, Y)")
    [Y = b, Y = a]
    >>> bool(program.query("path(a, Y)", Y="c"))
    False
    """

    max_answers: int = 100_000
    """A query with more answers is refused. Set it on a program to change it."""
    max_steps: int = 5_000_000
    """A search that makes more rows is refused; a batch gets 1,000 more for each query."""

    def __init__(self) -> None:
        self._store = Store()
        self._definitions: dict[Indicator, Definition] = {}

    @classmethod
    def parse(cls, text: str) -> Self:
        """A program from text in Prolog syntax."""
        return cls().add(text)

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """A program from a UTF-8 file."""
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError(f"{path}: {error}. Give the path of a UTF-8 text file.") from None
        return cls().add(text, origin=str(path))

    def add(self, text: str, origin: str = "program") -> Self:
        """Add facts and rules. If any is faulty, none is added; errors name `origin`."""
        facts: dict[Indicator, list[Row]] = defaultdict(list)
        rules = []
        with _without_collector():
            for clause in parse_program(text, self._store, origin):
                if clause.body or any(variables(*clause.head.args)):
                    rules.append(clause)
                else:
                    self._check_free(clause.head.indicator, "neural", clause.head.where)
                    facts[clause.head.indicator].append(clause.head.args)
            for indicator, rows in facts.items():
                self._add_rows(indicator, rows)
        for rule in rules:
            self._definitions.setdefault(rule.head.indicator, Definition()).rules.append(rule)
        return self

    def add_facts(self, name: str, rows: Iterable[Sequence[Any]], arity: int | None = None) -> Self:
        """Add facts from Python values, tensors included. No rows at all need their `arity`.

        >>> Program().add_facts("double", [(n, 2 * n) for n in range(9)]).query("double(N, 14)")
        [N = 7]
        """
        facts, name = [], self._store.atom(name)
        if hasattr(rows, "itertuples"):
            rows = rows.itertuples(index=False, name=None)
        with _without_collector():
            for number, row in enumerate(rows, 1):
                try:
                    if not isinstance(row, tuple | list | np.ndarray | Tensor):
                        raise InputError(f"{row!r:.40} is not a row. Write a tuple of arguments.")
                    arity = len(row) if arity is None else arity
                    if len(row) != arity:
                        raise InputError(f"it has {len(row)} arguments, and needs {arity}.")
                    facts.append(tuple(map(self._store.term, row)))
                except InputError as error:
                    raise InputError(f"facts of {name}, row {number}: {error}") from None
            if arity is None:
                raise InputError(f"facts of {name}: there are no rows. Pass arity= to allow that.")
            self._check_free((name, arity), "neural", "add_facts")
            self._add_rows((name, arity), _whole_columns(facts))
        return self

    def bind(self, name: str, predicate: Neural) -> Self:
        """Let a neural predicate answer `name`, in place of any bound before."""
        if not isinstance(predicate, Neural):
            raise InputError(
                f"bind: {name} needs a cnlp.Neural. Wrap a torch module as "
                "Neural([Tensors(*shape), Symbols(classes)], {1: module})."
            )
        indicator = (self._store.atom(name), len(predicate.arguments))
        self._check_free(indicator, "facts", "bind")
        self._definitions.setdefault(indicator, Definition()).neural = predicate
        return self

    def _check_free(self, indicator: Indicator, rival: str, where: str) -> None:
        name = "{}/{}".format(*indicator)
        if indicator in BUILTINS:
            raise InputError(f"{where}: {name} is built in. Choose another name.")
        if getattr(self._definitions.get(indicator), rival, None) is not None:
            raise InputError(
                f"{where}: {name} cannot have both facts and networks. "
                "Give them two names, and join those with two rules."
            )

    def _add_rows(self, indicator: Indicator, rows: list[Row]) -> None:
        definition = self._definitions.setdefault(indicator, Definition())
        if definition.facts is None:
            definition.facts = Facts(indicator[1])
        definition.facts.add(rows)

    def query(
        self, text: str, *, sample: int | None = None, seed: int = 0, **known: Any
    ) -> Answers:
        """Every answer to one or more goals. Keywords give values to the query's variables.

        Each network gives its best class, and `seed` fixes generated tensors. `sample=N` returns
        up to N distinct answers at random, and also works where there are too many to list.
        """
        columns = {name: [value] for name, value in known.items()}
        return self.query_batch(text, sample=sample, seed=seed, **columns)[0]

    def query_batch(
        self, text: str, *, sample: int | None = None, seed: int = 0, **columns: Any
    ) -> list[Answers]:
        """The answers to many queries, which share one plan and one pass through each network.

        Each keyword holds one value a query: a list, or a tensor whose first axis is the batch.

        >>> Program.parse("next(1, 2). next(2, 3).").query_batch("next(A, B)", A=[2, 3])
        [[B = 3], []]
        """
        if sample is not None and not (isinstance(sample, int | np.integer) and sample > 0):
            raise InputError(f"query: sample={sample!r}. Ask for a positive number of answers.")
        seed = whole(seed, "seed")
        with _without_collector():
            planner, root, keys, _ = self._prepare(text, columns, every_class=False)
            if sample is None:
                solver = self._solver(planner, len(keys), seed)
                found = [(solver, entry, entry.answers) for entry in solver.solve(root, keys)]
            else:
                found = self._sample(planner, root, keys, sample, seed)
            names = {variable.name: place for place, variable in enumerate(root.unknown)}
            results = [
                Answers([Answer(names, terms, entry, solver) for terms in chosen])
                for solver, entry, chosen in found
            ]
            if root in planner.generative:
                _generate_tensors([answer for answers in results for answer in answers])
            return results

    def _sample(
        self, planner: Planner, root: Mode, keys: list[Row], count: int, seed: int
    ) -> list[tuple[Solver, Entry, Any]]:
        """Uniform when all answers can be listed; otherwise each join is sampled on the way."""
        try:
            solver = self._solver(planner, len(keys), seed)
            solved = [(solver, entry) for entry in solver.solve(root, keys)]
        except TooMany:
            solved = [
                self._sample_joins(planner, root, key, count, seed + number)
                for number, key in enumerate(keys)
            ]
        chooser = random.Random(seed)
        return [
            (solver, entry, chooser.sample(list(entry.answers), min(count, len(entry.answers))))
            for solver, entry in solved
        ]

    def _sample_joins(
        self, planner: Planner, root: Mode, key: Row, count: int, seed: int
    ) -> tuple[Solver, Entry]:
        width = max(1000, 4 * count)
        while True:
            solver = Solver(
                planner, max_answers=math.inf, max_steps=self.max_steps, seed=seed, width=width
            )
            (entry,) = solver.solve(root, [key])
            if len(entry.answers) >= count or width > self.max_steps:
                return solver, entry
            width *= 8

    def probabilities(self, text: str, **known: Any) -> Answers:
        """Every possible answer with its exact, differentiable `probability`, likeliest first.

        Each classifier draws one class for each distinct input, independently.
        """
        with _without_collector():
            columns = {name: [value] for name, value in known.items()}
            planner, root, keys, carriers = self._prepare(text, columns, every_class=True)
            solver = self._solver(planner, 1)
            (entry,) = solver.solve(root, keys)
            circuits = Circuits()
            circuits.extend(solver, entry, [[terms] for terms in entry.answers], carriers[0])
        names = {variable.name: place for place, variable in enumerate(root.unknown)}
        answers = [Answer(names, terms, entry, solver) for terms in entry.answers]
        logs = circuits.log_probability()
        for answer, chance in zip(answers, logs.exp(), strict=True):
            answer.probability = chance
        order = logs.argsort(descending=True, stable=True).tolist()
        return Answers(answers[number] for number in order if logs[number] > -math.inf)

    def compile(self, text: str, **columns: Any) -> Circuits:
        """Ground a batch of queries once, for training: see `Circuits`."""
        circuits = Circuits()
        with _without_collector():
            planner, root, keys, carriers = self._prepare(text, columns, every_class=True)
            largest = max((sum(getattr(t, "size", 1) for t in key) for key in keys), default=1)
            stride = max(1, SYMBOLS_PER_ROUND // max(1, largest))
            for start in range(0, len(keys), stride):
                solver = self._solver(planner, stride)
                for n, entry in enumerate(solver.solve(root, keys[start : start + stride]), start):
                    circuits.extend(solver, entry, [list(entry.answers)], carriers[n])
                solver.release()
        return circuits

    def _solver(self, planner: Planner, queries: int, seed: int = 0) -> Solver:
        steps = self.max_steps + STEPS_PER_QUERY * (queries - 1)
        return Solver(planner, max_answers=self.max_answers, max_steps=steps, seed=seed)

    def _prepare(
        self, text: str, columns: Mapping[str, Any], every_class: bool
    ) -> tuple[Planner, Mode, list[Row], list[Carriers]]:
        """Plan the query as a rule whose head holds its variables, and intern the known values."""
        store = Store(self._store)
        goals = parse_query(text, store)
        written = dict.fromkeys(variables(*(arg for goal in goals for arg in goal.args)))
        terms = []
        carriers: list[Carriers] = []
        for name, column in columns.items():
            try:
                if Var(spelling(name)) not in written:
                    raise InputError(f"{text:.80} has no such variable. Check its spelling.")
                carriers += [{} for _ in range(len(carriers), len(as_column(column)))]
                terms.append(store.column(column, carriers))
            except InputError as error:
                raise InputError(f"query, {name}: {error}") from None
        if len({len(column) for column in terms}) > 1:
            sizes = ", ".join(f"{n} has {len(c)}" for n, c in zip(columns, terms, strict=True))
            raise InputError(f"query: give each variable one value a query, but {sizes}.")
        known = tuple(Var(spelling(name)) for name in columns)
        unknown = tuple(v for v in written if v not in known and not v.name.startswith("_"))
        root = Mode("?-", known + unknown, known, unknown)
        planner = Planner(self._definitions, store, every_class)
        try:
            planner.plan(Clause(Goal(root.name, root.args, "query"), goals), root)
        except RecursionError:
            raise InputError("query: its rules build terms too deep to plan. Split them.") from None
        keys = _whole_columns(list(zip(*terms, strict=True))) if terms else [()]
        return planner, root, keys, [self._store.carriers | own for own in carriers or [{}]]


def _whole_columns(rows: list[Row]) -> list[Row]:
    """numpy and pandas turn integers into floats, so a column of whole floats is turned back."""
    for place, first in enumerate(rows[0] if rows else ()):
        if type(first) is Real and all(type(r[place]) is Real and r[place] % 1 == 0 for r in rows):
            rows = [(*row[:place], int(row[place]), *row[place + 1 :]) for row in rows]
    return rows


def _generate_tensors(answers: list[Answer]) -> None:
    by_solver: dict[Solver, list[Answer]] = defaultdict(list)
    for answer in answers:
        by_solver[answer._solver].append(answer)
    for solver, group in by_solver.items():
        drawn = solver.perception.draw([answer._terms for answer in group])
        for answer, tensors in zip(group, drawn, strict=True):
            answer._drawn = tensors
