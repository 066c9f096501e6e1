"""Voting backward-forward chaining (Tran's Algorithm 1), run to a fixpoint on sets of rows.

Calls go backward into the memory cache, and each new answer goes forward to every row that asked.
A repeated call waits for answers rather than stopping, so none is lost in a cycle. The work sits
on an agenda, not on Python's stack.
"""

import operator
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from compolab.cnlp.facts import Row
from compolab.cnlp.perception import Perception
from compolab.cnlp.steps import Call, Classify, Mode, Plan
from compolab.cnlp.store import Store
from compolab.cnlp.voting import Planner
from compolab.errors import InputError

ROUND_COST = 4
MAX_SHARERS = 32
Place = tuple[Plan, int]
Derivation = tuple[Plan, Row]


class TooMany(InputError):
    """The search passed its limit on answers or on steps."""


class Entry:
    """A call in the memory cache: its answers, each with its derivations, and who waits for them.

    A tail call has no answers of its own. It hands them straight to its `owner`, and keeps the
    derivation `via` which it was reached. That makes right recursion linear, not quadratic.
    """

    __slots__ = ("answers", "owner", "via", "waiting")

    def __init__(self, owner: "Entry | None" = None, via: Derivation | None = None) -> None:
        self.answers: dict[Row, list[Derivation]] = {}
        self.waiting: list[tuple[Place, Row]] = []
        self.owner, self.via = owner, via


class Solver:
    """Runs a planner's plans. With a `width`, each join keeps a random sample of about that many
    rows, so the answers are sound but not complete."""

    def __init__(
        self,
        planner: Planner,
        *,
        max_answers: float,
        max_steps: int,
        seed: int = 0,
        width: int | None = None,
    ) -> None:
        self.planner, self.plans, self.every_class = planner, planner.plans, planner.every_class
        self.store: Store = planner.store
        self.perception = Perception(self.store, seed)
        self.cache: dict[Mode, dict[Row, Entry]] = defaultdict(dict)
        self.max_answers, self.max_steps, self.steps = max_answers, max_steps, 0
        self.width, self.random = width, random.Random(seed)
        self._sharers: dict[Mode, dict[Row, list[Entry]]] = defaultdict(dict)
        self._agenda: dict[Place, list[Row]] = defaultdict(list)
        self._at_networks: dict[Place, list[Row]] = defaultdict(list)

    def solve(self, root: Mode, keys: Sequence[Row]) -> list[Entry]:
        """The finished entry of each query."""
        self._root_plans = self.plans[root]
        entries = self.cache[root] = {key: Entry() for key in keys}
        self._start(root, [(entry, *key) for key, entry in entries.items()])
        while self._agenda or self._at_networks:
            if not self._agenda:
                self._ask_networks()
            agenda, self._agenda = self._agenda, defaultdict(list)
            for (plan, first), rows in agenda.items():
                self._spend(ROUND_COST)
                self._run(plan, first, rows)
        return [entries[key] for key in keys]

    def release(self) -> None:
        """Break the cycles between entries and rows, so that their memory is freed at once."""
        for entries in self.cache.values():
            for entry in entries.values():
                entry.answers.clear()
                entry.waiting.clear()

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.max_steps:
            raise TooMany(
                f"the search passed the limit of {self.max_steps:,} steps. Give more arguments, "
                "bound a rule that never ends, ask for a sample, or raise program.max_steps."
            )

    def join(
        self,
        rows: list[Row],
        matches: Sequence[Sequence[Any]],
        widen: Callable[[Row, Any], Row] = operator.add,
    ) -> list[Row]:
        """Each row widened by each of its matches."""
        if self.width and sum(map(len, matches)) > self.width:
            share = max(1, self.width // len(rows))
            matches = [m if len(m) <= share else self.random.sample(m, share) for m in matches]
        self._spend(sum(map(len, matches)))
        return [widen(row, m) for row, found in zip(rows, matches, strict=True) for m in found]

    def _start(self, mode: Mode, rows: list[Row]) -> None:
        if rows:
            self._spend(len(rows) * len(self.plans[mode]))
            for plan in self.plans[mode]:
                self._agenda[plan, 0].extend(rows)

    def _run(self, plan: Plan, first: int, rows: list[Row]) -> None:
        for number in range(first, len(plan.steps)):
            step = plan.steps[number]
            try:
                if type(step) is Call:
                    rows = self._call(step, (plan, number + 1), rows)
                elif type(step) is not Classify:
                    rows = step(rows, self)
                elif self.every_class:
                    rows = self.join(rows, self.perception.every_class(step, rows))
                else:
                    self._at_networks[plan, number].extend(rows)
                    return
            except InputError as error:
                raise type(error)(f"{plan.places[number]}: {error}") from None
            if not rows:
                return
        self._finish(plan, rows)

    def _call(self, step: Call, after: Place, rows: list[Row]) -> list[Row]:
        cache, plan = self.cache[step.mode], after[0]
        is_tail = plan.ends_in_tail_call and after[1] == len(plan.steps) and not self.every_class
        started, answered, matches = [], [], []
        for row in rows:
            key = step.key(row)
            entry = cache.get(key)
            if entry is None:
                if is_tail:
                    owner = row[0].owner or row[0]
                    sharers = self._sharers[step.mode].setdefault(key, [])
                    if owner in sharers:
                        continue
                    if len(sharers) < MAX_SHARERS:  # beyond that, caching it is the cheaper way
                        sharers.append(owner)
                        started.append((Entry(owner, (plan, row)), *key))
                        continue
                entry = cache[key] = Entry()
                started.append((entry, *key))
            elif entry.answers:
                answered.append(row)
                matches.append(list(entry.answers))
            entry.waiting.append((after, row))
        self._start(step.mode, started)
        return self.join(answered, matches) if answered else []

    def _finish(self, plan: Plan, rows: list[Row]) -> None:
        if self.width and len(rows) > self.width:
            rows = self.random.sample(rows, self.width)
        limit = self.max_answers if plan in self._root_plans else float("inf")
        for row in rows:
            entry, answer = row[0].owner or row[0], plan.output(row)
            if answer in entry.answers:
                if self.every_class:
                    entry.answers[answer].append((plan, row))
                continue
            entry.answers[answer] = [(plan, row)]
            self._spend(len(entry.waiting))
            for place, asker in entry.waiting:
                self._agenda[place].append(asker + answer)
            if len(entry.answers) > limit:
                raise TooMany(
                    f"query: more than {limit:,} answers. Give more arguments, ask for a sample "
                    "with sample=N, or raise program.max_answers."
                )

    def _ask_networks(self) -> None:
        """Networks run only when no symbolic work is left, so that their batches are large."""
        waiting, self._at_networks = self._at_networks, defaultdict(list)
        requests: dict[Any, dict[Row, None]] = defaultdict(dict)
        places = {}
        for (plan, number), rows in waiting.items():
            step = plan.steps[number]
            requests[step.network].update(dict.fromkeys(map(step.given, rows)))
            places[step.network] = plan.places[number]
        for network, inputs in requests.items():
            try:
                self.perception.classify(network, inputs)
            except InputError as error:
                raise InputError(f"{places[network]}: {error}") from None
        for (plan, number), rows in waiting.items():
            step = plan.steps[number]
            best = self.perception.best[step.network]
            self._agenda[plan, number + 1].extend(
                self.join(rows, [best[step.given(row)] for row in rows])
            )
