"""Compiling a kernel with numba, so that it is never stale and always rounds alike."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numba
import platformdirs

from compolab import source


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """The function, compiled at its first call and kept on disk for later processes.

    numba's cache notices an edit only to the function's own file, so each state of all that the
    file imports gets a folder of its own. There is no fast-math: with it, the process that
    compiles a kernel and one that loads it sum in different orders.
    """
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_path("compolab") / "kernels")
    folder = root / source.file_digest(function.__module__, source.AT_IMPORT)[:16]
    with patch.object(numba.config, "CACHE_DIR", str(folder)):
        return numba.njit(cache=True, error_model="numpy", **options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """As `compiled`, for a small function that is copied into its callers."""
    return compiled(function, inline="always")
