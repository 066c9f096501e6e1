"""A job's result as plain data and arrays, and the checksummed file that keeps it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compolab.artifact import folders
from compolab.artifact.fingerprint import file_digest
from compolab.errors import InputError
from compolab.storage import load_arrays, save_arrays

KIND, VERSION = "compolab job result", 1
Arrays = dict[str, np.ndarray]
Packed = tuple[Arrays, dict[str, Any]]


def pack(result: Any, shipped: set[str]) -> Packed:
    """Split a result into arrays and JSON. `shipped` names the files under data/ that it read."""
    arrays: Arrays = {}
    header = {"value": _encode(result, arrays), "read": _digests(shipped)}
    return arrays, header


def unpack(packed: Packed) -> Any:
    """The result that `pack` was given."""
    arrays, header = packed
    return _decode(header["value"], arrays)


def path(key: str) -> Path:
    """The file that holds the result of the job with this key."""
    return folders.cache() / "jobs" / key[:2] / f"{key}.safetensors"


def save(key: str, packed: Packed) -> None:
    """Keep a result, whole or not at all."""
    arrays, header = packed
    # Its own checksum covers the key too, so a file under the wrong name is refused.
    signed = {**header, "sha256": _checksum(key, packed)}
    save_arrays(path(key), arrays, kind=KIND, version=VERSION, header=signed, checksum=False)


def load(key: str) -> Packed | None:
    """The kept result; None if there is none, it is damaged, or a file that it read has changed."""
    try:
        arrays, header = load_arrays(path(key), kind=KIND, version=VERSION)
        sound = header.pop("sha256") == _checksum(key, (arrays, header))
    except (InputError, KeyError, OSError):
        return None
    return (arrays, header) if sound and header["read"] == _digests(header["read"]) else None


def _digests(shipped: Any) -> dict[str, str]:
    return {name: file_digest(folders.HOME / "data" / name) for name in sorted(shipped)}


def _checksum(key: str, packed: Packed) -> str:
    arrays, header = packed
    digest = hashlib.sha256(json.dumps([key, header]).encode())
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.hexdigest()


def _encode(value: Any, arrays: Arrays) -> Any:
    """Plain values stand for themselves; anything else becomes [tag, parts...]."""

    def tagged(tag: str, *parts: Any) -> list[Any]:
        return [tag, *(_encode(part, arrays) for part in parts)]

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, complex):
        return tagged("complex", value.real, value.imag)
    if isinstance(value, list | tuple):
        return tagged("list" if isinstance(value, list) else "tuple", *value)
    if isinstance(value, dict):
        return tagged("dict", list(value), list(value.values()))
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        return tagged("objects", value.shape, list(value.flat))
    if isinstance(value, np.ndarray) and value.dtype.kind != "V":
        name = str(len(arrays))
        arrays[name] = np.frombuffer(value.tobytes(), np.uint8)
        return tagged("array", name, value.dtype.str, value.shape)
    if isinstance(value, pd.DataFrame):
        return tagged("frame", value.index, value.columns, [c.array for _, c in value.items()])
    if isinstance(value, pd.Series):
        return tagged("series", value.array, value.index, value.name)
    if isinstance(value, pd.RangeIndex):
        return tagged("range", value.start, value.stop, value.step, value.name)
    if isinstance(value, pd.MultiIndex):
        return tagged("levels", [value.get_level_values(n) for n in range(value.nlevels)])
    if isinstance(value, pd.Index):
        return tagged("index", value.array, value.name)
    if isinstance(value, pd.Categorical):
        return tagged("categories", value.codes, value.categories, value.ordered)
    if type(value) is pd.arrays.NumpyExtensionArray:
        return _encode(value.to_numpy(), arrays)
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return tagged("column", value.to_numpy(object, na_value=None), str(value.dtype))
    raise InputError(
        f"A job returned a {type(value).__name__}, which cannot be cached. Return plain values, "
        "numpy arrays and DataFrames, in lists, tuples and dicts."
    )


def _decode(node: Any, arrays: Arrays) -> Any:
    if not isinstance(node, list):
        return node
    match node[0], [_decode(part, arrays) for part in node[1:]]:
        case "list", items:
            return items
        case "tuple", items:
            return tuple(items)
        case "dict", [keys, values]:
            return dict(zip(keys, values, strict=True))
        case "complex", [real, imaginary]:
            return complex(real, imaginary)
        case "objects", [shape, items]:
            return np.fromiter(items, object, len(items)).reshape(shape)
        case "array", [name, dtype, shape]:
            return np.frombuffer(arrays[name].tobytes(), dtype).reshape(shape).copy()
        case "frame", [index, names, columns]:
            series = {n: pd.Series(c, dtype=c.dtype) for n, c in enumerate(columns)}
            frame = pd.DataFrame(series, index=pd.RangeIndex(len(index)))
            return frame.set_axis(index).set_axis(names, axis="columns")
        case "series", [values, index, name]:
            return pd.Series(values, index, dtype=values.dtype, name=name)
        case "range", [start, stop, step, name]:
            return pd.RangeIndex(start, stop, step, name=name)
        case "levels", [levels]:
            return pd.MultiIndex.from_arrays(levels)
        case "index", [values, name]:
            return pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
        case "categories", [codes, categories, ordered]:
            return pd.Categorical.from_codes(codes, categories, ordered)
        case "column", [values, dtype]:
            return pd.array(values, dtype)
    raise InputError(f"A cached result holds an unknown {node[0]!r}. Upgrade compolab.")
