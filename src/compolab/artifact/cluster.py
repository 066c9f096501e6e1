"""Send jobs to a Dask cluster. Results come back here, so the workers need no cache."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from compolab import source
from compolab.artifact import fingerprint
from compolab.errors import InputError


def connect(address: str) -> Any:
    """A client of the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask. Install it with: pip install '.[dask]'"
        ) from error
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error


def on_cluster(address: str, run: Callable[..., Any], calls: Sequence[tuple]) -> Iterator[Any]:
    """Yield run(*call) for each call, as they finish. Dask repeats the jobs of a lost worker."""
    with connect(address) as client:
        from distributed import as_completed

        code = _installed()
        futures = [client.submit(_if_same_code, code, run, *call, pure=False) for call in calls]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
            future.release()


def _installed() -> dict[str, str]:
    return fingerprint.versions() | {"compolab": source.digest("compolab", source.AT_IMPORT)[:12]}


def _if_same_code(code: dict[str, str], run: Callable[..., Any], *call: Any) -> Any:
    here = _installed()
    for name, version in code.items():
        if here.get(name) != version:
            raise InputError(
                f"A Dask worker runs another version of {name} ({here.get(name)}, not {version}), "
                "whose results would be cached as this one's. Install the same version on every "
                "machine and restart the workers."
            )
    return run(*call)
