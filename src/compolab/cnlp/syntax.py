"""Program text to clauses."""

import re
from collections import Counter
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from compolab.cnlp.builtins import BUILTINS
from compolab.cnlp.store import Store, spelling
from compolab.cnlp.terms import CONS, NIL, Pattern, Struct, Term, Var, text, variables
from compolab.errors import InputError

GRAMMAR = r"""
program: clause*
clause: goal (":-" goal ("," goal)*)? "."
query: "?-"? goal ("," goal)* "."?
goal: term
?term: sum | sum (COMPARE | IS) sum -> infix
?sum: product | sum (PLUS | MINUS) product -> infix
?product: unary | product (TIMES | MOD) unary -> infix
?unary: primary | MINUS unary -> negative
?primary: INTEGER -> integer
    | (NAME | QUOTED) ("(" items ")")? -> named
    | OPEN (items ["|" item])? "]" -> cells
    | "(" item ")"
items: item ("," item)*
?item: term | (COMPARE | PLUS | MINUS | TIMES) -> named

COMPARE: /=:=|=\\=|\\==|\\=|=<|>=|==|=|<|>/
IS: /is\b/
MOD: /mod\b/
PLUS: "+"
MINUS: /-(?!-?>)/
TIMES: /\*(?!\*)|\/\//
OPEN: "["
INTEGER: /[0-9]{1,1000}(?![\w']|\.[0-9])/
NAME: /[^\W\d](?:\w|[^\x00-\x7f\s])*/
QUOTED: /'(?:[^'\\\n]|''|\\[\\'nt])*'/
%ignore /\s+|%[^\n]*|\/\*[\s\S]*?\*\//
"""

HINTS = {
    r"!": "There is no cut: the order of goals never matters. Make the rules exclude each other.",
    r"\\\+": r"There is no negation. Use \= for 'differs from'.",
    r";|-?->": "There is no disjunction, if-then-else or grammar rule. Write one rule a case.",
    r":-|\?-": "Directives are not supported; if this is a rule, end the clause before it with '.'",
    r"::|[0-9]+\.[0-9]": "Numbers are integers. Real values are tensors, passed from Python.",
    r"[0-9]": "An integer is up to 1,000 decimal digits.",
    r'["`‘’“”]': "Put text in straight single quotes.",
    r"'": r"Close the quote on the same line. The escapes are \\, \', \n and \t.",
    r"/\*": "Close the comment with */.",
    r"/|\*\*|\^": "The arithmetic operators are +, -, *, // and mod.",
}
ESCAPES = {"''": "'", r"\'": "'", "\\\\": "\\", r"\n": "\n", r"\t": "\t"}
Indicator = tuple[str, int]


class Goal(NamedTuple):
    """A predicate applied to terms, and where it was written."""

    name: str
    args: tuple[Term, ...]
    where: str

    @property
    def indicator(self) -> Indicator:
        return self.name, len(self.args)

    def __str__(self) -> str:
        return text(self)


class Clause(NamedTuple):
    """`head :- body`."""

    head: Goal
    body: tuple[Goal, ...]

    def __str__(self) -> str:
        return f"{self.head} :- {', '.join(map(str, self.body))}." if self.body else f"{self.head}."


_reading: ContextVar[tuple[Store, str]] = ContextVar("reading")
Placed = tuple[Term, Any]  # a term and its line


def _where(line: Any) -> str:
    return f"{_reading.get()[1]}, line {line}"


def _compound(name: str, args: tuple[Term, ...], line: Any) -> Placed:
    try:
        return _reading.get()[0].compound(name, args), line
    except InputError as error:
        raise InputError(f"{_where(line)}: {error}") from None


@v_args(inline=True)
class _Builder(Transformer):
    def integer(self, token: Token) -> Placed:
        return int(token), token.line

    def named(self, token: Token, args: tuple[Term, ...] = ()) -> Placed:
        name = str(token)
        if token.type == "QUOTED":
            name = re.sub(r"''|\\.", lambda match: ESCAPES[match[0]], name[1:-1])
        elif token.type == "NAME" and not spelling(name).isidentifier():
            raise InputError(
                f"{_where(token.line)}: cannot read {name!r}. Put it in single quotes."
            )
        elif name[0] == "_" or name[0].istitle():
            if args:
                raise InputError(
                    f"{_where(token.line)}: {name} is a variable, so it cannot take arguments. "
                    "Start a predicate's name with a small letter."
                )
            return Var(f"_#{token.start_pos}" if name == "_" else spelling(name)), token.line
        name = _reading.get()[0].atom(name)
        return _compound(name, args, token.line) if args else (name, token.line)

    def infix(self, left: Placed, operator: Token, right: Placed) -> Placed:
        return _compound(str(operator), (left[0], right[0]), left[1])

    def negative(self, sign: Token, operand: Placed) -> Placed:
        if type(operand[0]) is int:
            return -operand[0], sign.line
        return _compound("-", (operand[0],), sign.line)

    def items(self, *placed: Placed) -> tuple[Term, ...]:
        return tuple([term for term, _ in placed])

    def cells(self, start: Token, items: tuple[Term, ...] = (), rest: Any = None) -> Placed:
        tail = rest[0] if rest else NIL
        for item in reversed(items):
            tail, _ = _compound(CONS, (item, tail), start.line)
        return tail, start.line

    def goal(self, placed: Placed) -> Goal:
        term, line = placed
        if type(term) is str and term != NIL:
            return Goal(term, (), _where(line))
        if type(term) in (Struct, Pattern) and term.name != CONS:
            return Goal(term.name, term.args, _where(line))
        raise InputError(f"{_where(line)}: {text(term):.60} is not a goal. Write name(arguments).")

    def clause(self, head: Goal, *body: Goal) -> Clause:
        if head.indicator in BUILTINS:
            raise InputError(f"{head.where}: {head.name} is built in. Choose another name.")
        if any(type(arg) is Var for arg in head.args):
            uses = Counter(variables(*(arg for goal in (head, *body) for arg in goal.args)))
            for arg in head.args:
                if type(arg) is Var and uses[arg] == 1 and not arg.name.startswith("_"):
                    raise InputError(
                        f"{head.where}: nothing binds {arg.name} in the head of {head}. Use it in "
                        "a goal, quote it if it is a name, or write _ if every call supplies it."
                    )
        return Clause(head, body)

    def program(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    query = program


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", start=["program", "query"], transformer=_Builder())


def _parse(source: str, start: str, store: Store, origin: str) -> Any:
    if not isinstance(source, str):
        raise InputError(f"{origin}: expected text, not a {type(source).__name__}.")
    source = source.removeprefix("\ufeff")
    previous = _reading.set((store, origin))
    try:
        return _parser().parse(source, start=start)
    except UnexpectedInput as error:
        where = _where(error.line or 1)
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise InputError(
                f"{where}: the text ends early. Close each bracket, and end each clause with '.'"
            ) from None
        rest = source[error.pos_in_stream :][:1100].partition("\n")[0]
        hint = next(
            (hint for pattern, hint in HINTS.items() if re.match(pattern, rest)),
            "Check the brackets and commas, and that the clause before ends with '.'",
        )
        raise InputError(f"{where}: cannot read {rest[:30]!r}. {hint}") from None
    finally:
        _reading.reset(previous)


def parse_program(source: str, store: Store, origin: str) -> tuple[Clause, ...]:
    """The clauses of a program. Errors name `origin` and the line.

    >>> print(*parse_program("p(X):-q([X|_],'A b'). % comment", Store(), "example"))
    p(X) :- q([X|_], 'A b').
    """
    return _parse(source, "program", store, origin)


def parse_query(source: str, store: Store) -> tuple[Goal, ...]:
    """The goals of a query."""
    return _parse(source, "query", store, "query")
