"""From a finished search to a ground program: atoms, their bodies, and the choices that those test.

The result holds numbers and choices, and nothing of the solver.
"""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from compolab.cnlp.language.terms import Row
from compolab.cnlp.search.solver import Entry, Solver
from compolab.cnlp.search.steps import Await, Call, Choose, Plan

HOLDS, FAILS = -1, -2
Atom = tuple[Entry, Row]
Choice = tuple[Any, Row]  # a chooser and its input, or a layer's slot for a symbol


class Ground(NamedTuple):
    """Atom n has the bodies from `atoms[n]` up to `atoms[n + 1]`, and likewise a body its literals.

    A literal is (choice, outcome), (atom, HOLDS) or (atom, FAILS). The first atoms are the roots,
    and no atom depends on its own failure. Choices are numbered breadth first.
    """

    atoms: np.ndarray
    bodies: np.ndarray
    literals: np.ndarray
    roots: int
    choices: list[Choice]


def ground(solver: Solver, events: Sequence[Sequence[Atom]], evidence: Atom | None) -> Ground:
    """A root for each event, that one of its atoms holds with the evidence; then the evidence's."""
    roots = [[[atom, *[evidence] * bool(evidence)] for atom in event] for event in events]
    roots += [[[evidence]]] * bool(evidence)
    numbers: dict[Any, int] = {}
    queue: list[Any] = []
    choices: dict[Choice, int] = {}
    atoms, bodies, literals = array("i", [0]), array("i", [0]), array("i")

    def refer(atom: Any, sign: int) -> None:
        if (number := numbers.get(atom)) is None:
            number = numbers[atom] = len(roots) + len(queue)
            queue.append(atom)
        literals.extend((number, sign))

    for root in roots:
        for body in root:
            for atom in body:
                refer(atom, HOLDS)
            bodies.append(len(literals) // 2)
        atoms.append(len(bodies) - 1)
    uncertain: dict[Plan, tuple[list, list]] = {}
    for entry, answer in queue:
        for plan, row in entry.answers[answer]:
            draws, calls = uncertain.get(plan) or uncertain.setdefault(plan, _steps(plan, solver))
            for column in plan.observed:
                for slot, term in row[column].items():
                    literals.extend(
                        (choices.setdefault((slot, ()), len(choices)), slot.number[term])
                    )
            for chooser, given, column, number in draws:
                choice = choices.setdefault((chooser, given(row)), len(choices))
                literals.extend((choice, number[row[column]]))
            for cache, key, start, end, use in calls:
                callee = cache[key(row)]
                if use != "not":
                    refer((callee, row[start:end]), HOLDS)
                for other in row[end] if use else ():
                    refer((callee, other), FAILS)
            bodies.append(len(literals) // 2)
        atoms.append(len(bodies) - 1)
    first, second, pairs = (np.array(part, np.int32) for part in (atoms, bodies, literals))
    return Ground(first, second, pairs.reshape(-1, 2), len(roots), list(choices))


def _steps(plan: Plan, solver: Solver) -> tuple[list, list]:
    """The choices that a plan makes, and its calls that may not hold."""
    draws, calls = [], []
    for goal, _, _, step in plan.voted:
        if type(step) is Choose:
            draws.append((*step, step.chooser.number))
        elif type(step) in (Call, Await) and goal.indicator in solver.uncertain:
            end = step.start + len(step.mode.unknown)
            calls.append((solver.cache[step.mode], step.key, step.start, end, goal.use))
    return draws, calls
