"""Planning: the vote of Tran's Appendix A, taken once for each clause and mode."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import networkx

from compolab.cnlp import steps
from compolab.cnlp.builtins import BUILTINS, COMPARISONS, TESTS
from compolab.cnlp.facts import Facts, picker
from compolab.cnlp.neural import Neural, Symbols
from compolab.cnlp.steps import Call, Classify, Mode, Network, Plan, Recipe, Voted
from compolab.cnlp.store import Store
from compolab.cnlp.syntax import Clause, Goal, Indicator
from compolab.cnlp.terms import Pattern, Term, Var, substitute, text, unify, variables
from compolab.errors import InputError

MAX_MODES = 20_000
SMALL_PATTERN = 4
# The order of the vote. The paper's is SINGLE, SYMBOLIC, RULES. Here a non-recursive rule with a
# single unknown also goes early, and a goal that has nothing to go on, or that would invent a
# tensor, waits for those that can narrow it.
CHECK, ARITHMETIC, SINGLE, SINGLE_RULE, SYMBOLIC, RULES, ALL_FACTS, ALL_RULES, GENERATE = range(9)


@dataclass
class Definition:
    """All that a program says about one predicate."""

    facts: Facts | None = None
    neural: Neural | None = None
    rules: list[Clause] = field(default_factory=list)


class Stuck(InputError):
    """No goal of a clause can be voted."""


def _cells(terms: Iterable[Term]) -> int:
    return sum(1 + _cells(term.args) for term in terms if type(term) is Pattern)


class Planner:
    """Plans a query and every mode that it can reach.

    A mode is first taken to be answerable without generating anything. When that proves wrong,
    its callers vote again, which is Algorithm 1's set of uninferable predicates at plan time.
    """

    def __init__(
        self, definitions: dict[Indicator, Definition], store: Store, every_class: bool
    ) -> None:
        self.definitions, self.store, self.every_class = definitions, store, every_class
        self.plans: dict[Mode, list[Plan]] = {}
        self.stuck: dict[Mode, str] = {}
        self.generative: set[Mode] = set()
        self.component: dict[Indicator, int] = {}
        self.uncertain: set[Indicator] = set()

    def plan(self, query: Clause, root: Mode) -> None:
        """Fill `plans`, or raise an InputError that says which goal cannot be answered."""
        self._survey(query)
        callers: dict[Mode, dict[Mode, None]] = defaultdict(dict)
        pending = {root: None}
        while pending:
            mode, _ = pending.popitem()
            before = (mode in self.stuck, mode in self.generative)
            try:
                self.plans[mode] = self._compile(mode, query if mode is root else None)
            except Stuck as error:
                self.plans[mode], self.stuck[mode] = [], str(error)
            for plan in self.plans[mode]:
                if plan.generates:
                    self.generative.add(mode)
                for callee in (step.mode for step in plan.steps if type(step) is Call):
                    callers[callee][mode] = None
                    if callee not in self.plans:
                        pending[callee] = None
            if before != (mode in self.stuck, mode in self.generative):
                pending.update(callers[mode])
            if len(self.plans) > MAX_MODES:
                raise InputError(f"query: passed the limit of {MAX_MODES:,} kinds of call.")
        if root in self.stuck:
            raise InputError(self.stuck[root])

    def _survey(self, query: Clause) -> None:
        """Check that all that the query reaches is defined, and find the recursion."""
        graph = networkx.DiGraph()
        clauses = [query]
        for clause in clauses:
            for goal in (goal for goal in clause.body if goal.indicator not in BUILTINS):
                if goal.indicator not in graph:
                    clauses.extend(self._definition(goal).rules)
                graph.add_edge(clause.head.indicator, goal.indicator)
        for number, members in enumerate(networkx.strongly_connected_components(graph)):
            self.component.update(dict.fromkeys(members, number))
        for indicator in graph:
            if indicator in self.definitions and self.definitions[indicator].neural is not None:
                self.uncertain |= {indicator, *networkx.ancestors(graph, indicator)}

    def _definition(self, goal: Goal) -> Definition:
        if goal.indicator in self.definitions:
            return self.definitions[goal.indicator]
        arities = [str(n) for name, n in (*self.definitions, *BUILTINS) if name == goal.name]
        if arities:
            raise InputError(
                f"{goal.where}: {goal.name} takes {' or '.join(arities)} arguments, "
                f"but {goal!s:.80} has {len(goal.args)}."
            )
        raise InputError(
            f"{goal.where}: unknown predicate {goal.name}/{len(goal.args)}. "
            "Check its spelling, or add facts, rules or a neural predicate for it."
        )

    def _compile(self, mode: Mode, query: Clause | None) -> list[Plan]:
        if query:
            compilers = [_Compiler(self, mode, query)]
        else:
            definition = self.definitions[mode.name, len(mode.args)]
            compilers = [_Compiler(self, mode, rule) for rule in definition.rules]
            if definition.facts is not None or definition.neural is not None:
                args = tuple(Var(f"Argument{place + 1}") for place in range(len(mode.args)))
                goal = Goal(mode.name, args, definition.rules[0].head.where)
                compilers.insert(0, _Compiler(self, mode, Clause(goal, (goal,)), direct=True))
        return [plan for compiler in compilers if (plan := compiler.compile())]


class _Compiler:
    """Turns one clause into steps, voting on its goals. A `direct` one bypasses the rules."""

    def __init__(self, planner: Planner, mode: Mode, clause: Clause, direct: bool = False) -> None:
        self.planner, self.mode, self.direct = planner, mode, direct
        self.plan = Plan(clause, clause.head)
        self.columns = self.plan.columns
        self.width = 1 + len(mode.known)
        self.where = clause.head.where

    def compile(self) -> Plan | None:
        """The plan, or None if the clause can never apply in this mode."""
        plan, mode, store = self.plan, self.mode, self.planner.store
        head, body = plan.clause
        equations: list[Any] = [goal.args for goal in body if goal.indicator == ("=", 2)]
        pairs = sorted(equations, key=lambda pair: text(list(pair)))
        bindings = unify([*pairs, *zip(mode.args, head.args, strict=True)], store)
        if bindings is None or any(goal.indicator in {("fail", 0), ("false", 0)} for goal in body):
            return None

        def resolved(terms: Iterable[Term]) -> tuple[Term, ...]:
            return tuple(substitute(term, bindings, store) for term in terms)

        plan.head = head._replace(args=resolved(head.args))
        self._match(resolved(mode.known), 1)
        goals = [
            goal._replace(args=resolved(goal.args))
            for goal in body
            if goal.indicator not in {("=", 2), ("true", 0)}
        ]
        goals.sort(key=str)  # so that the order in which they were written never matters
        while goals:
            self._answer(goals.pop(self._vote(goals)))
        self.where = head.where
        for variable in variables(*resolved(mode.unknown)):
            if variable not in self.columns:
                raise Stuck(
                    f"{head.where}: nothing binds {text(variable)} in {plan.clause!s:.200} "
                    "Give it a value in the query, or add a goal that binds it."
                )
        outputs = [self._column(term) for term in resolved(mode.unknown)]
        plan.output = picker(outputs)
        if outputs and plan.steps and type(last := plan.steps[-1]) is Call:
            handed_on = outputs == list(range(last.start, self.width))
            plan.ends_in_tail_call = handed_on and self._is_recursive(plan.voted[-1].goal)
        return plan

    def _is_known(self, term: Term) -> bool:
        return all(variable in self.columns for variable in variables(term))

    def _is_recursive(self, goal: Goal) -> bool:
        component = self.planner.component
        return component[goal.indicator] == component[self.plan.head.indicator]

    def _source(self, goal: Goal) -> Facts | Neural | None:
        """What answers an in-body predicate; None for one that has rules."""
        definition = self.planner.definitions[goal.indicator]
        if definition.rules and not self.direct:
            return None
        return definition.facts if definition.neural is None else definition.neural

    def _vote(self, goals: list[Goal]) -> int:
        ballots, refusals = [], []
        for number, goal in enumerate(goals):
            try:
                ballots.append((self._ballot(goal), number))
            except Stuck as refusal:
                refusals.append(refusal)
        if not ballots:
            raise refusals[0]
        return min(ballots)[1]

    def _ballot(self, goal: Goal) -> tuple[int, int, bool]:
        """A goal's rank: its tier, then its unassigned variables, then whether it recurses."""
        free = [v for v in dict.fromkeys(variables(*goal.args)) if v not in self.columns]
        if goal.indicator in BUILTINS:
            inputs = {"is": goal.args[1:], "between": goal.args[:2]}.get(goal.name, goal.args)
            if missing := [text(v) for v in variables(*inputs) if v in free]:
                raise Stuck(
                    f"{goal.where}: {goal!s:.80} needs a value for {missing[0]}, and nothing "
                    "binds it. Give it in the query, or add a goal that binds it."
                )
            if goal.name == "between" and free:
                return ALL_FACTS, 1, False
            return (CHECK if goal.name in TESTS else ARITHMETIC), len(free), False
        source = self._source(goal)
        if isinstance(source, Neural):
            kind = source.arguments[self._network(goal, source).position]
            return (SINGLE if isinstance(kind, Symbols) else GENERATE), len(free), False
        if source is not None:
            if not any(map(self._is_known, goal.args)) and free:
                return ALL_FACTS, len(free), False
            return {0: CHECK, 1: SINGLE}.get(len(free), SYMBOLIC), len(free), False
        mode, _, _ = self._mode_of(goal)
        if mode in self.planner.stuck:
            raise Stuck(self.planner.stuck[mode])
        recursive = self._is_recursive(goal)
        if mode in self.planner.generative:
            return GENERATE, len(free), recursive
        if not free and any(
            other.name in COMPARISONS or other.name == "is" for other in self.plan.clause.body
        ):
            return CHECK, 1, recursive  # it may be what keeps other values out of the arithmetic
        if free and not mode.known:
            return ALL_RULES, len(free), recursive
        return (RULES if recursive or len(free) > 1 else SINGLE_RULE), len(free), recursive

    def _network(self, goal: Goal, neural: Neural) -> Network:
        free = [place for place, arg in enumerate(goal.args) if not self._is_known(arg)]
        kinds = dict(enumerate(neural.arguments))
        usable = [p for p, kind in kinds.items() if neural.infers(p) and isinstance(kind, Symbols)]
        if self.planner.every_class:
            usable = usable[-1:]  # two classifiers of one predicate define no joint distribution
        elif free:
            usable = [place for place in kinds if neural.infers(place)]
        if usable and not free:
            return Network(goal.name, neural, usable[-1])
        if len(free) == 1 and free[0] in usable:
            return Network(goal.name, neural, free[0])
        names = " and ".join(text(goal.args[place]) for place in free) or "its truth"
        only = " Probabilities come from its last classifier only." * self.planner.every_class
        raise Stuck(
            f"{goal.where}: no network of {goal!s:.80} infers {names:.80}. A network infers one "
            f"argument from all the others: give more arguments, or add a network.{only}"
        )

    def _mode_of(self, goal: Goal) -> tuple[Mode, list[Term], list[Term]]:
        """The goal's mode, and the terms that fill its known and its unknown parts."""
        open_args = [arg for arg in goal.args if not self._is_known(arg)]
        # A recursive call may not keep a larger shape than its caller's, or planning would not end.
        flatten = self._is_recursive(goal) and _cells(open_args) > max(
            SMALL_PATTERN, _cells(self.mode.args)
        )
        known: list[Term] = []
        unknown: dict[Term, Var] = {}

        def shape(term: Term) -> Term:
            if self._is_known(term):
                known.append(term)
                return Var(f"_#in{len(known) - 1}")
            if type(term) is Var or flatten:
                return unknown.setdefault(term, Var(f"_#out{len(unknown)}"))
            return self.planner.store.compound(term.name, tuple([shape(a) for a in term.args]))

        args = tuple([shape(arg) for arg in goal.args])
        inputs = tuple(Var(f"_#in{number}") for number in range(len(known)))
        return Mode(goal.name, args, inputs, tuple(unknown.values())), known, list(unknown)

    def _emit(self, step: Any, columns: int = 0) -> int:
        """Append a step that adds `columns`, and return the first of them."""
        self.plan.steps.append(step)
        self.plan.places.append(self.where)
        self.width += columns
        return self.width - columns

    def _column(self, term: Term) -> int:
        """The column that holds a known term, built if need be."""
        if type(term) is Var:
            return self.columns[term]
        if type(term) is Pattern:
            return self._emit(steps.build(term.name, self._pick(term.args)), 1)
        return self._emit(steps.constant(term), 1)

    def _pick(self, terms: Iterable[Term]) -> steps.Pick:
        return picker([self._column(term) for term in terms])

    def _match(self, terms: Iterable[Term], first: int) -> None:
        """Unify each term with its column, counting from `first`."""
        for column, term in enumerate(terms, first):
            if type(term) is Var and term not in self.columns:
                self.columns[term] = column
            elif type(term) is Pattern:
                arity = len(term.args)
                self._match(term.args, self._emit(steps.unpack(column, term.name, arity), arity))
            else:
                self._emit(steps.same(column, self._column(term)))

    def _answer(self, goal: Goal) -> None:
        """Emit the steps of a voted goal."""
        self.where = f"{goal.where}: in {goal!s:.80}"
        known = tuple(map(self._is_known, goal.args))
        step: Any = None
        if goal.indicator in BUILTINS:
            how = "built-in"
            self._built_in(goal)
        elif isinstance(source := self._source(goal), Facts):
            how = "facts"
            places = tuple(place for place, is_known in enumerate(known) if is_known)
            key = self._pick(goal.args[place] for place in places)
            first = self._emit(steps.look_up(source, places, key), len(known))
            for place in (place for place in range(len(known)) if place not in places):
                self._match([goal.args[place]], first + place)
        elif source is not None:
            step = self._neural(goal, source)
            how = "classifier" if type(step) is Classify else "generator"
        else:
            how = "rule"
            mode, inputs, outputs = self._mode_of(goal)
            step = Call(mode, self._pick(inputs), self.width)
            self._match(outputs, self._emit(step, len(outputs)))
            self.plan.generates |= mode in self.planner.generative
        self.plan.voted.append(Voted(goal, how, known, step))

    def _neural(self, goal: Goal, neural: Neural) -> Any:
        network = self._network(goal, neural)
        target = goal.args[network.position]
        given = self._pick(arg for place, arg in enumerate(goal.args) if place != network.position)
        step: Any
        if isinstance(neural.arguments[network.position], Symbols):
            if self._is_known(target):
                self._emit(steps.symbol_only(self._column(target)))
            step = Classify(network, given, self.width)
        else:
            step = steps.generate(Recipe(network, f"{self.plan.head.name} {text(target)}"), given)
            self.plan.generates = True
        self._match([target], self._emit(step, 1))
        return step

    def _built_in(self, goal: Goal) -> None:
        def value(expression: Term) -> int:
            return self._emit(steps.compute(expression, self.columns), 1)

        name, args = goal.name, goal.args
        if name in TESTS:
            self._emit(steps.holds(name, self._column(args[0]), self._column(args[1])))
        elif name in COMPARISONS:
            self._emit(steps.holds(name, value(args[0]), value(args[1])))
        elif name == "is":
            self._match(args[:1], value(args[1]))
        elif self._is_known(args[2]):
            low, high, number = map(value, args)
            self._emit(steps.holds("=<", low, number))
            self._emit(steps.holds("=<", number, high))
        else:
            self._match(args[2:], self._emit(steps.count_between(*map(value, args[:2])), 1))
