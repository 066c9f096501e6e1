"""Giving a notebook's parameters the values that were typed, or refusing them."""

import ast
import difflib
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from compolab.errors import InputError

_UNKNOWN = object()


class Typed(str):
    """Text from the command line, to be read as a value of the same kind as the default."""


def assignments(notebook: str, cells: Iterable[str], parameters: Mapping[str, Any]) -> str:
    """Python that sets `parameters`, for a notebook whose parameters cells hold this source."""
    defaults, lines = _defaults(notebook, cells), ["# Parameters"]
    for name, value in parameters.items():
        if name not in defaults:
            nearest = difflib.get_close_matches(name, defaults, n=1, cutoff=0)
            fix = (
                f"Did you mean {nearest[0]}?"
                if nearest
                else 'Set it in a cell tagged "parameters".'
            )
            raise InputError(f"{notebook} has no parameter {name}. {fix}")
        try:
            value = _read(value, defaults[name]) if isinstance(value, Typed) else value
            lines.append(f"{name} = {_source(value)}")
        except InputError as error:
            raise InputError(f"{notebook}, parameter {name}: {error}") from None
    return "\n".join(lines) + "\n"


def _defaults(notebook: str, cells: Iterable[str]) -> dict[str, Any]:
    try:
        nodes = [node for source in cells for node in ast.walk(ast.parse(source))]
    except SyntaxError as error:
        raise InputError(f"{notebook}: its parameters cell is not Python: {error}.") from error
    stored = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    defaults = dict.fromkeys(stored, _UNKNOWN)
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    defaults[target.id] = _literal(node.value)
    return defaults


def _literal(source: str | ast.expr) -> Any:
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(source)
    return _UNKNOWN


def _read(text: str, default: Any) -> Any:
    value = _literal(text.strip())
    if isinstance(default, str):
        return value if isinstance(value, str) else str(text)
    if default is None or default is _UNKNOWN:
        return str(text) if value is _UNKNOWN else value
    if isinstance(default, bool):
        value = {"true": True, "false": False, "1": True, "0": False}.get(text.strip().lower())
        kind, fits = "True or False", value is not None
    elif isinstance(default, int | float | complex):
        kind, fits = "a number", value is None or type(value) in (int, float, complex)
    else:
        kind = f"a value such as {default!r:.60}"
        fits = value is None or isinstance(value, list | tuple | set | dict)
    if not fits:
        raise InputError(f"cannot use {text!r:.60}. Give {kind}.")
    return value


def _source(value: Any) -> str:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if _literal(repr(value)) != value:
        raise InputError(f"cannot pass {value!r:.60}. Give text, numbers, or lists of them.")
    return repr(value)
