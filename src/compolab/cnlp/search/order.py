"""A finished call's answers as Prolog would list them: in its order, and once for each proof.

The solver finds each answer once, in no useful order, but keeps every derivation. Ranking those by
their rule, and then by the rank of what each goal used, gives Prolog's list back.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from compolab.cnlp.language.clauses import HELPER
from compolab.cnlp.language.terms import Row, is_cell, standard_order
from compolab.cnlp.search.steps import Call, Plan, Stored
from compolab.errors import InputError

if TYPE_CHECKING:
    from compolab.cnlp.search.solver import Entry, Solver


class Listing:
    """With `distinct`, a fact or a predicate's answer counts once, unless a list repeats it."""

    def __init__(self, solver: "Solver", distinct: bool) -> None:
        self.solver, self.distinct = solver, distinct
        self._ranks: dict[Entry, dict[Row, list[int]]] = {}
        self._looping: set[Entry] = set()

    def answers(self, entry: "Entry") -> list[Row]:
        opened: set[Entry] = set()
        stack = [(callee, False) for callee in self._callees(entry)]
        while stack:
            callee, leaving = stack.pop()
            if leaving:
                self._rank(callee)
            elif callee not in self._ranks and callee not in opened:
                opened.add(callee)
                stack += [(callee, True), *((below, False) for below in self._callees(callee))]
        return self._listed(entry)

    def _callees(self, entry: "Entry") -> Iterator["Entry"]:
        for plan, row in itertools.chain(*entry.answers.values()):
            for voted in plan.voted:
                if type(voted.step) is Call and self._repeats(voted.step, row):
                    yield self.solver.cache[voted.step.mode][voted.step.key(row)]

    def _repeats(self, call: Call, row: Row) -> bool:
        is_helper = call.mode.name.startswith(HELPER)
        return not self.distinct or is_helper or any(map(is_cell, call.key(row)))

    def _rank(self, entry: "Entry") -> None:
        if any(c in self._looping or c not in self._ranks for c in self._callees(entry)):
            self._looping.add(entry)  # Prolog would never finish, so each answer comes once
            listed = list(entry.answers)
            with suppress(InputError):
                listed.sort(key=lambda answer: [*map(standard_order, answer)])
        else:
            listed = self._listed(entry)
        ranks = self._ranks[entry] = defaultdict(list)
        for rank, answer in enumerate(listed):
            ranks[answer].append(rank)

    def _listed(self, entry: "Entry") -> list[Row]:
        ranked = []
        for answer, derivations in entry.answers.items():
            for plan, row in derivations:
                turns = list(self._turns(plan, row))
                self.solver.spend(math.prod(map(len, turns)))
                # A rule stands among its predicate's facts, and the facts' own plan has no place.
                is_own = plan.clause.body and plan.clause.body[0] is plan.clause.head
                start = () if is_own else (plan.clause.position - 0.5, plan.rank)
                ranked += [((*start, *turn), answer) for turn in itertools.product(*turns)]
        ranked.sort(key=lambda pair: pair[0])
        return [answer for _, answer in ranked]

    def _turns(self, plan: Plan, row: Row) -> Iterator[list[Any]]:
        """For each goal that has several answers, the ranks of the one that this row used."""
        for *_, step in plan.voted:
            if type(step) is int:
                yield [row[step]]
            elif type(step) is Stored:
                places = step.facts.places(row[step.start : step.start + step.facts.arity])
                yield places[:1] if self.distinct else places
            elif type(step) is Call and self._repeats(step, row):
                answer = row[step.start : step.start + len(step.mode.unknown)]
                yield self._ranks[self.solver.cache[step.mode][step.key(row)]][answer]
