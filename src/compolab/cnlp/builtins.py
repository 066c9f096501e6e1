"""The built-in predicates, and integer arithmetic over whole columns at once."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from compolab.cnlp.terms import Pattern, Struct, Term, Var, text
from compolab.errors import InputError

MAX_BITS = 4096
TESTS = {"\\=": operator.ne, "\\==": operator.ne, "==": operator.eq}
COMPARISONS = {
    "<": operator.lt,
    ">": operator.gt,
    "=<": operator.le,
    ">=": operator.ge,
    "=:=": operator.eq,
    "=\\=": operator.ne,
}
BUILTINS = {(name, 2) for name in (*TESTS, *COMPARISONS, "=", "is")} | {
    ("between", 3),
    ("true", 0),
    ("fail", 0),
    ("false", 0),
}


def _quotient(a: int, b: int) -> int | None:
    """Prolog's // rounds towards zero."""
    return None if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


FUNCTIONS: dict[tuple[str, int], Callable[..., int | None]] = {
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("//", 2): _quotient,
    ("mod", 2): lambda a, b: a % b if b else None,
    ("min", 2): min,
    ("max", 2): max,
    ("-", 1): operator.neg,
    ("abs", 1): abs,
}


def integers(values: list[Any]) -> list[Any]:
    """`values`, once each is known to be an integer."""
    for value in values:
        if type(value) is not int:
            raise InputError(f"arithmetic needs an integer, but got {text(value):.60}.")
    return values


def evaluate(expression: Term, rows: Sequence[tuple], columns: dict[Var, int]) -> list[int | None]:
    """The value of `expression` in each row. None marks a division by zero, where a goal fails."""
    if type(expression) is Var:
        terms = list(map(operator.itemgetter(columns[expression]), rows))
        return [term if type(term) is int else evaluate(term, [()], {})[0] for term in terms]
    if type(expression) not in (Struct, Pattern):
        return integers([expression]) * len(rows)
    function = FUNCTIONS.get((expression.name, len(expression.args)))
    if function is None:
        names = ", ".join(dict.fromkeys(name for name, _ in FUNCTIONS))
        raise InputError(f"cannot compute {text(expression):.60}. The functions are {names}.")
    operands = [evaluate(arg, rows, columns) for arg in expression.args]
    values = [None if None in xs else function(*xs) for xs in zip(*operands, strict=True)]
    if any(value and value.bit_length() > MAX_BITS for value in values):
        raise InputError(f"an integer passed the limit of {MAX_BITS} bits. Give the rule a bound.")
    return values
