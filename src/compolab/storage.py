"""Whole-or-nothing writes, and the versioned safetensors files that models are saved in."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from compolab.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def save_arrays(
    path: PathLike,
    arrays: Mapping[str, np.ndarray],
    *,
    kind: str,
    version: int,
    header: Any,
    checksum: bool = True,
) -> None:
    """Write arrays and a JSON header as version `version` of the format `kind`."""
    envelope = json.loads(json.dumps({"format": kind, "version": version, "header": header}))
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    if checksum:
        envelope["sha256"] = _checksum(envelope, contiguous)
    with atomic(path) as scratch:
        # One metadata entry, because safetensors writes several in a random order.
        scratch.write_bytes(safetensors.numpy.save(contiguous, {"compolab": json.dumps(envelope)}))


def _checksum(envelope: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(envelope).encode())
    for name, array in sorted(arrays.items()):
        digest.update(repr((name, array.dtype.str, array.shape)).encode() + array.tobytes())
    return digest.hexdigest()


def load_arrays(path: PathLike, *, kind: str, version: int) -> tuple[dict[str, np.ndarray], Any]:
    """Read what `save_arrays` wrote as `kind`, at `version` or earlier: (arrays, header)."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        with safetensors.safe_open(os.fspath(path), framework="numpy") as file:
            envelope = json.loads((file.metadata() or {})["compolab"])
            found, saved_version = envelope["format"], int(envelope["version"])
            header = envelope["header"]
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: not a whole {kind} file; it is cut off, or another program wrote it. "
            "Copy it again, or save it again with compolab."
        ) from error
    if found != kind:
        raise InputError(f"{path}: holds a {found}, not a {kind}. Open it with its own loader.")
    if saved_version > version:
        raise InputError(
            f"{path}: format version {saved_version} is newer than this compolab's ({version}). "
            "Upgrade compolab."
        )
    if (recorded := envelope.pop("sha256", None)) and recorded != _checksum(envelope, arrays):
        raise InputError(f"{path}: is damaged (wrong checksum). Copy it again, or save it again.")
    return arrays, header
