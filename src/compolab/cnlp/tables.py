"""A CSV or TSV file as rows of facts."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from compolab.errors import InputError
from compolab.storage import PathLike

# No leading zero, and no more digits than a float keeps: anything else may be an id.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+([eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})?")
_LOCAL_NUMBER = re.compile(r"[-+−]?[0-9]+([,. '’\xa0\u202f][0-9]+)*")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: {error}. Give the path of a UTF-8 text file.") from None


def read_table(
    path: PathLike, header: bool, columns: Sequence[Any] | None, atoms: Collection[Any] | bool
) -> tuple[list[tuple[Any, ...]], int]:
    """The rows of a table, and its width. See `Program.read_facts`."""
    lines, rows, separator = _cells(path)
    names: list[Any] = rows.pop(0) if header else list(range(len(rows[0])))

    def place(column: Any) -> int:
        if names.count(column) != 1 and column not in range(len(names)):
            raise InputError(f"{path}: has no single column {column!r}. It has {names!s:.200}.")
        return names.index(column) if column in names else column

    chosen = range(len(names)) if columns is None else [place(column) for column in columns]
    kept = (chosen if atoms else []) if isinstance(atoms, bool) else [place(c) for c in atoms]
    found = []
    for number in chosen:
        cells = [row[number] for row in rows]
        if "" in cells:
            raise InputError(
                f"{path}, line {lines[header + cells.index('')]}: column {names[number]!r} is "
                "empty. Fill it in, or leave it out with columns=."
            )
        if number not in kept and (odd := _odd_number(cells)) is not None:
            raise InputError(
                f"{path}, line {lines[header + odd]}: column {names[number]!r} holds numbers, but "
                f"{cells[odd]!r:.40} is not written like -1234.5. Mend it, check header=, or keep "
                f"the column as text with atoms=[{names[number]!r}]."
            )
        if number not in kept and separator == ";" and (odd := _thousands(cells)) is not None:
            raise InputError(
                f"{path}, line {lines[header + odd]}: the point in {cells[odd]!r} "
                "may mark thousands. Remove it if so, and otherwise save the table with commas."
            )
        found.append(cells if number in kept else _typed(cells))
    return list(zip(*found, strict=True)), len(chosen)


def _cells(path: PathLike) -> tuple[list[int], list[list[str]], str]:
    """The line of each row that is not blank, those rows, and the separator."""
    text = read_text(path)
    first = re.sub(r'"[^"]*"', "", text[:10_000]).lstrip("\n").partition("\n")[0]
    separator = next((mark for mark in "\t;" if mark in first), ",")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    lines, rows = [], []
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                lines.append(reader.line_num)
                rows.append(cells)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check the quotes.") from None
    if not rows:
        raise InputError(f"{path}: is empty. Give a table with a row for each fact.")
    while all(len(row) > 1 and not row[-1] for row in rows):  # a spreadsheet's unused columns
        rows = [row[:-1] for row in rows]
    for line, row in zip(lines, rows, strict=True):
        if len(row) != len(rows[0]):
            raise InputError(
                f"{path}, line {line}: has {len(row)} cells, and line {lines[0]} has "
                f"{len(rows[0])}. Remove titles and notes, and quote cells that hold {separator!r}."
            )
    return lines, rows, separator


def _odd_number(cells: list[str]) -> int | None:
    """Where a column that is mostly numbers has something else, unless all are plain digits."""
    if all(cell.isascii() and cell.isdigit() for cell in cells):
        return None
    odd = [
        n
        for n, cell in enumerate(cells)
        if not (_NUMBER.fullmatch(cell) or _INTEGER.fullmatch(cell))
    ]
    words = [n for n in odd if not _LOCAL_NUMBER.fullmatch(cells[n])]
    return (words or odd)[0] if odd and 2 * len(words) < len(cells) else None


def _thousands(cells: list[str]) -> int | None:
    """Where whole numbers meet ones like 1.200, which a table with semicolons may mean as 1200."""
    pointed = [n for n, cell in enumerate(cells) if not _INTEGER.fullmatch(cell)]
    unclear = all(_THOUSANDS.fullmatch(cells[n]) for n in pointed)
    return pointed[0] if unclear and 0 < len(pointed) < len(cells) else None


def _typed(cells: list[str]) -> list[Any]:
    if all(map(_INTEGER.fullmatch, cells)):
        return list(map(int, cells))
    return list(map(float, cells)) if all(map(_NUMBER.fullmatch, cells)) else cells
