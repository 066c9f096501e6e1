"""The one error that bad input raises."""

import math
import operator
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. The message names the place and the fix."""


def whole(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> int:
    """A whole number of Python, numpy or torch as an int, if it lies in a range.

    >>> whole(2.5, "count", 0)
    Traceback (most recent call last):
    compolab.errors.InputError: count is 2.5. Give a whole number from 0.
    """
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or not low <= number <= high:
        span = f" from {low}" * (low > -math.inf) + f" to {high}" * (high < math.inf)
        raise InputError(f"{name} is {value!r:.60}. Give a whole number{span}.")
    return number
