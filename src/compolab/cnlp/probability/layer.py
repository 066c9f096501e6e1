"""A query as a torch module: one circuit with slots where the inputs go, for any batch."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from compolab.cnlp.language.store import Store, as_column, as_tensor
from compolab.cnlp.language.terms import (
    CONS,
    NUMBER_SLOT,
    SYMBOL_SLOT,
    TENSOR_SLOT,
    Compound,
    Row,
    Slot,
    Term,
    marks_of,
    standard_order,
    value_of,
)
from compolab.cnlp.neural.choosers import Network
from compolab.cnlp.neural.evaluation import Evaluation, Rows, request, size_of
from compolab.cnlp.probability.circuits import given_evidence
from compolab.cnlp.probability.diagrams import CHOICE, OUTCOME, Diagram, decide
from compolab.cnlp.probability.ground import Choice, ground
from compolab.cnlp.probability.sums import log_sums
from compolab.cnlp.search.planner import Planner
from compolab.cnlp.search.questions import Question
from compolab.errors import InputError

MAX_EDGES = 20_000_000
"""Past this many edges in all of a layer's circuits, the oldest are dropped."""
WORTH = 4
"""One circuit for all symbols may cost this many times one for each value that a symbol has."""
Form = Any  # a slot's marks, (None, term), or (name, *forms); a list's name is CONS
_NUMBERS = (float, np.floating)


class Circuit(NamedTuple):
    """The diagram for one form of row, with the place of each root among the layer's answers."""

    diagram: Diagram
    choices: list[Choice]
    starts: np.ndarray  # of each choice's outcomes among the weights
    slots: np.ndarray  # each edge's weight
    columns: list[int]
    steps: int


def _is_tensor_column(column: Any) -> bool:
    if not isinstance(column, Tensor):
        return False
    return column.ndim > 1 or (column.is_floating_point() and column.requires_grad)


class Layer(nn.Module):
    """What `Program.layer` returns. Its parameters are its networks' and its learned probabilities.

    Each input has one value a row: a tensor whose first axis is the batch, or a list of tensors,
    symbols, or lists of them. Rows of one form share a circuit, which is compiled when first met.
    Each tensor is a choice of its own, even where two are equal.
    """

    def __init__(self, ask: Callable[[], Question], text: str, inputs: Sequence[str]) -> None:
        super().__init__()
        if isinstance(inputs, str) or len(set(inputs)) < len(inputs):
            raise InputError('layer: inputs is a list of distinct variables, such as ["A", "B"].')
        self.text, self.inputs, self._ask = text, list(inputs), ask
        self._answers: list[dict[str, Any]] = []
        self._columns: dict[str, int] = {}
        self._start()

    def _start(self) -> None:
        self._question = question = self._ask()
        self._version = len(question.knowledge.history)
        self._root = question.read(self.text, self.inputs)
        self._has_evidence = question.condition()
        self._circuits: dict[Form, Circuit] = {}
        self._general: dict[Form, tuple[tuple[Term, ...], Circuit | None]] = {}
        sources = question.plan(joint=True).sources()
        used = {s.predicate if type(s) is Network else s.module for s in sources}
        self.networks = nn.ModuleDict(
            {
                name: module
                for name, module in question.knowledge.modules().items()
                if module in used
            }
        )

    def extra_repr(self) -> str:
        return f"{self.text!r}, inputs={self.inputs}"

    @property
    def answers(self) -> list[dict[str, Any]]:
        """What each column of the output stands for, in Prolog's standard order.

        Rows of a new form may add answers at the end. Before any call, each input is one tensor.
        """
        if not self._answers and not self._circuits:
            self._circuit((TENSOR_SLOT,) * len(self.inputs))
        return self._answers

    def forward(self, *columns: Any, **named: Any) -> Tensor:
        """The log probability of each answer, for each row: [batch, answers]."""
        if len(self._question.knowledge.history) != self._version:
            self._start()
        groups = self._groups(self._columns_of(columns, named))
        weights, indexes = self._weights([(circuit, rows) for circuit, rows, _ in groups])
        parts = []
        for (circuit, _, _), index in zip(groups, indexes, strict=True):
            logs = log_sums(weights, index, circuit.diagram, circuit.slots)
            parts.append(given_evidence(logs[:, :-1], logs[:, -1:]) if self._has_evidence else logs)
        if not self.answers:
            raise InputError(f"layer: {self.text:.80} has no answer for these inputs. Check them.")
        if len(groups) == 1 and groups[0][0].columns == list(range(len(self._answers))):
            result = parts[0]
        else:
            size = sum(rows.size for _, rows, _ in groups)
            result = torch.full((size, len(self._answers)), -math.inf, dtype=torch.float64)
            for (circuit, _, numbers), logs in zip(groups, parts, strict=True):
                result[torch.tensor(numbers)[:, None], circuit.columns] = logs
        like = next(self.parameters(), result)  # the networks come before the learned probabilities
        return result.to(like.device, torch.promote_types(like.dtype, torch.float32))

    def _columns_of(self, columns: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        if len(columns) > len(self.inputs) or set(named) != set(self.inputs[len(columns) :]):
            raise InputError(f"layer: give one column for each of {self.inputs}.")
        found = [as_column(c) for c in (*columns, *map(named.get, self.inputs[len(columns) :]))]
        if len({len(column) for column in found}) > 1:
            sizes = ", ".join(f"{n} has {len(c)}" for n, c in zip(self.inputs, found, strict=True))
            raise InputError(f"layer: give each input one value a row, but {sizes}.")
        return [as_tensor(c) if isinstance(c, np.ndarray) else c for c in found]

    def _groups(self, columns: list[Any]) -> list[tuple[Circuit, Rows, Sequence[int]]]:
        """The rows of each circuit, with their numbers."""
        size = len(columns[0]) if columns else 1
        if size and all(isinstance(column, Tensor) and column.ndim > 1 for column in columns):
            return [
                (self._circuit((TENSOR_SLOT,) * len(columns)), Rows(size, columns), range(size))
            ]
        by_form: dict[Form, dict[int, list[Any]]] = defaultdict(dict)
        values = [
            c if _is_tensor_column(c) or not isinstance(c, Tensor) else c.tolist() for c in columns
        ]
        for number, row in enumerate(zip(*values, strict=True)):
            leaves: list[Any] = []
            by_form[tuple([self._form(v, leaves, True) for v in row])][number] = leaves
        groups = []
        for form, rows in by_form.items():
            if circuit := self._for_all(form, rows):
                groups.append((circuit, rows))
                continue
            by_value: dict[Form, dict[int, list[Any]]] = defaultdict(dict)
            for number, leaves in rows.items():
                filled, tensors = self._filled(form, leaves)
                by_value[filled][number] = tensors
            groups += [(self._circuit(filled), own) for filled, own in by_value.items()]
        return [
            (circuit, Rows(len(rows), [*map(list, zip(*rows.values(), strict=True))]), list(rows))
            for circuit, rows in groups
        ]

    def _form(self, value: Any, leaves: list[Any], is_input: bool = False) -> Form:
        """A value's shape as a term. What would fill its slots is added to `leaves`."""
        if isinstance(value, list) and value:  # the usual lists, without a call for each item
            kinds = set(map(type, value))
            if kinds == {int} or (kinds == {Tensor} and all(map(Tensor.dim, value))):
                leaves += value
                return CONS, *[SYMBOL_SLOT if int in kinds else TENSOR_SLOT] * len(value)
        value = as_tensor(value) if isinstance(value, np.ndarray) else value
        if isinstance(value, Tensor) and value.ndim:
            leaves.append(value)
            return TENSOR_SLOT
        if isinstance(value, Compound) and value.args:
            return self._question.store.atom(value.name), *[
                self._form(v, leaves) for v in value.args
            ]
        if isinstance(value, list | tuple) and not isinstance(value, Compound):
            return CONS, *[self._form(item, leaves) for item in value]
        if isinstance(value, Tensor) and not value.requires_grad:
            value = value.numpy(force=True)[()]
        if isinstance(value, Tensor) or (isinstance(value, _NUMBERS) and value % 1):
            leaves.append(torch.as_tensor(value))
            return NUMBER_SLOT
        term = self._question.store.term(value)
        if is_input:
            return None, term
        leaves.append(term)
        return SYMBOL_SLOT

    def _filled(self, form: Form, leaves: list[Any]) -> tuple[Form, list[Any]]:
        """A form with a row's symbols and numbers in their slots, and the tensors that are left."""
        remaining, tensors = iter(leaves), []

        def filled(part: Form) -> Form:
            if type(part) is tuple:
                return part if part[0] is None else (part[0], *map(filled, part[1:]))
            if part == TENSOR_SLOT:
                tensors.append(next(remaining))
                return part
            leaf = next(remaining)
            is_number = part == NUMBER_SLOT
            return None, self._question.store.term(leaf.detach(), {}) if is_number else leaf

        return tuple(map(filled, form)), tensors

    def _for_all(self, form: Form, rows: dict[int, list[Any]]) -> Circuit | None:
        """One circuit for every way to fill a form with the symbols seen so far, if the rules take
        them one at a time. If not, each way gets its own."""
        first = next(iter(rows.values()))
        if all(isinstance(leaf, Tensor) and leaf.ndim for leaf in first):
            return self._circuit(form)
        symbols, circuit = self._general.get(form, ((), None))
        if form in self._general and circuit is None:
            return None
        places = [n for n, leaf in enumerate(first) if not isinstance(leaf, Tensor)]
        seen = {row[n]: None for row in rows.values() for n in places}
        if circuit is None or not seen.keys() <= set(symbols):
            symbols, limit = tuple(dict.fromkeys((*symbols, *seen))), self._question.max_steps
            if symbols:
                one = self._circuit(self._filled(form, first)[0])
                limit = min(limit, WORTH * len(symbols) * (one.steps + 1000))
            try:
                circuit = self._compile(form, symbols, limit)
            except InputError:
                circuit = None
            self._general[form] = symbols, circuit
        return circuit

    def _circuit(self, form: Form) -> Circuit:
        if form not in self._circuits:
            while sum(len(c.slots) + 1000 for c in self._circuits.values()) > MAX_EDGES:
                for old in list(self._circuits)[: 1 + len(self._circuits) // 2]:
                    del self._circuits[old]
            self._circuits[form] = self._compile(form, (), self._question.max_steps)
        return self._circuits[form]

    def _compile(self, form: Form, symbols: tuple[Term, ...], max_steps: int) -> Circuit:
        question = self._question
        slots: list[Slot] = []
        key = tuple([_term(part, symbols, slots, question.store) for part in form])

        def work(planner: Planner) -> Circuit:
            solver = question.solver(planner, True, max_steps=max_steps)
            (entry,) = solver.solve(self._root, [key])
            answers = sorted(entry.answers, key=_order) if self._root.unknown else [()]
            if any(marks_of(term) for answer in answers for term in answer):
                raise InputError(
                    "layer: an answer would hold a tensor. Write _ for its variable in the query."
                )
            events = [[(entry, answer)] * (answer in entry.answers) for answer in answers]
            program = ground(solver, events, question.observed(solver))
            solver.release()
            diagram = decide(program, 100 * max_steps if symbols else None)
            starts = np.cumsum([0, *(len(chooser.terms) for chooser, _ in program.choices)])
            places = starts[diagram.edges[:, CHOICE]] + diagram.edges[:, OUTCOME]
            columns = [self._column(answer) for answer in answers]
            return Circuit(diagram, program.choices, starts, places, columns, solver.steps)

        return question.run(work, joint=True, slots=sum({slot.marks for slot in slots}))

    def _column(self, answer: Row) -> int:
        key = _order(answer)
        if self._columns.setdefault(repr(key), len(self._answers)) == len(self._answers):
            values = [value_of(term, self._question.store.shown) for term in answer]
            self._answers.append(
                {v.name: x for v, x in zip(self._root.unknown, values, strict=True)}
            )
        return self._columns[repr(key)]

    def _weights(self, groups: list[tuple[Circuit, Rows]]) -> tuple[Tensor, list[np.ndarray]]:
        """All log weights, from one run of each network, and each circuit's index of them."""
        wanted: dict[Any, list[Any]] = defaultdict(list)
        for number, (circuit, rows) in enumerate(groups):
            for place, (chooser, given) in enumerate(circuit.choices):
                own = (given, rows) if type(chooser) is Slot else request(given, rows)
                wanted[Slot if type(chooser) is Slot else chooser].append((own, number, place))
        evaluation = Evaluation(self._question.store.shown, own_modes=True)
        # Where each choice's weights for the first row lie in one vector, and how far the next do.
        firsts, strides = (
            [np.zeros(len(c.choices), np.int64) for c, _ in groups] for _ in range(2)
        )
        parts, total = [], 0
        for chooser, entries in wanted.items():
            for (_, rows), number, place in entries:
                width = len(groups[number][0].choices[place][0].terms)
                firsts[number][place], strides[number][place] = total, width * bool(rows)
                total += width * size_of(rows)
            if chooser is Slot:
                parts.append(
                    _seen([(groups[n][0].choices[p][0], groups[n][1]) for _, n, p in entries])
                )
            else:
                parts.append(chooser.log_weights(evaluation, [own for own, _, _ in entries]))
        indexes = []
        for (circuit, rows), first, stride in zip(groups, firsts, strides, strict=True):
            widths = circuit.starts[1:] - circuit.starts[:-1]
            base = (first - circuit.starts[:-1]).repeat(widths) + np.arange(circuit.starts[-1])
            indexes.append(base[:, None] + stride.repeat(widths)[:, None] * np.arange(rows.size))
        if len(parts) == 1:
            return parts[0], indexes
        return torch.cat([torch.empty(0).double(), *[part.flatten() for part in parts]]), indexes


def _seen(slots: list[tuple[Slot, Rows]]) -> Tensor:
    """The log weights of symbols that are given: 0 for each row's own, and -inf for the others."""
    parts = []
    for slot, rows in slots:
        numbers = np.array([slot.number[term] for term in rows.columns[slot.place]])
        parts.append(np.where(numbers[:, None] == np.arange(len(slot.terms)), 0, -np.inf).ravel())
    return torch.from_numpy(np.concatenate(parts))


def _order(answer: Row) -> list[Any]:
    return [() if marks_of(term) else standard_order(term) for term in answer]


def _term(form: Form, symbols: tuple[Term, ...], slots: list[Slot], store: Store) -> Term:
    if type(form) is not tuple:
        slots.append(Slot(len(slots), form, symbols if form == SYMBOL_SLOT else ()))
        return slots[-1]
    if form[0] is None:
        return form[1]
    parts = [_term(part, symbols, slots, store) for part in form[1:]]
    return store.chain(parts) if form[0] == CONS else store.struct(form[0], tuple(parts))
