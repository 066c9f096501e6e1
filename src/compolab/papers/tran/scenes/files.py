"""Reading PASCAL-Part's annotations, and Donadello's feature files."""

import lzma
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from compolab.errors import InputError
from compolab.papers.tran.scenes.boxes import DETECTOR_CLASSES, TYPES, Boxes, from_rows
from compolab.storage import PathLike

SMALLEST_SIDE = 6
_SPLITS = {"Annotations_trainval": "train", "Annotations_test": "test"}


def _indoor(boxes: Boxes) -> Boxes:
    sides = boxes.corners[:, 2:] - boxes.corners[:, :2]
    return boxes.select((boxes.types >= 0) & (sides.min(axis=1) >= SMALLEST_SIDE))


def _type_number(name: str) -> int:
    name = name.strip().lower()
    return TYPES.index(name) if name in TYPES else -1


def _xml_files(path: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    if path.is_dir():
        yield from ((PurePosixPath(f.as_posix()), f.read_bytes()) for f in path.rglob("*.xml"))
        return
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield PurePosixPath(member.name), file.read()
    except (OSError, EOFError, tarfile.TarError, lzma.LZMAError) as error:
        raise InputError(f"{path}: not a whole tar archive or a folder. Copy it again.") from error


def _objects(content: bytes) -> list[tuple[int, list[float], int]]:
    """An image's objects: type, corners, and the whole's place in this list or -1."""
    objects = ElementTree.fromstring(content).findall("object")
    places = {item.findtext("id", "").strip(): place for place, item in enumerate(objects)}
    found = []
    for item in objects:
        kind = _type_number(item.findtext("name", ""))
        if kind < 0:
            found.append((kind, [0.0] * 4, -1))
            continue
        xs, ys = ([float(p.text or "") for p in item.iterfind(f"polygon/pt/{c}")] for c in "xy")
        whole = (item.findtext("parts/ispartof") or "").strip()
        found.append((kind, [min(xs), min(ys), max(xs), max(ys)], places.get(whole or "?", -1)))
    return found


def read_annotations(path: PathLike) -> dict[str, Boxes]:
    """The "train" and "test" boxes of semanticPascalPart, as a folder or a tar archive."""
    rows: dict[str, list[tuple]] = {"train": [], "test": []}
    for name, content in sorted(_xml_files(Path(path))):
        if name.parent.name in _SPLITS and name.suffix == ".xml" and name.name[0] != ".":
            split = rows[_SPLITS[name.parent.name]]
            try:
                objects, start = _objects(content), len(split)
            except (ElementTree.ParseError, ValueError, LookupError) as error:
                raise InputError(f"{path}: {name.name}: {error}. Restore that file.") from None
            split += [(name.stem, c, t, start + w if w >= 0 else -1) for t, c, w in objects]
    if not all(rows.values()):
        raise InputError(f"{path}: needs XML files in both {' and '.join(_SPLITS)}.")
    return {split: _indoor(from_rows(found)) for split, found in rows.items()}


def _table(path: Path, columns: int, dtype: type) -> np.ndarray:
    try:
        table = pd.read_csv(path, header=None, dtype=dtype, skipinitialspace=True)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}. It must be plain CSV with no header.") from None
    table = table.dropna(how="all").dropna(how="all", axis=1)
    if table.shape[1] != columns or table.isin([np.nan, np.inf, -np.inf]).any(axis=None):
        raise InputError(f"{path}: every row needs {columns} finite, comma-separated values.")
    return table.to_numpy()


def read_features(folder: PathLike) -> dict[str, Boxes]:
    """The "train" and "test" boxes of Donadello's release, with the detector's 60 scores.

    `folder` holds classes.csv, and features.csv, types.csv and partOf.csv in each of training/
    and testing/.
    """
    root = Path(folder)
    numbers = np.array([_type_number(n) for n in _table(root / "classes.csv", 1, str)[:, 0]])
    if len(numbers) != DETECTOR_CLASSES or sorted(numbers[numbers >= 0]) != [*range(len(TYPES))]:
        raise InputError(f"{root / 'classes.csv'}: needs the detector's 60 classes, one a line.")
    indoor_first = np.argsort(np.where(numbers < 0, len(TYPES), numbers), kind="stable")
    splits = {}
    for split, place in {"train": root / "training", "test": root / "testing"}.items():
        table = _table(place / "features.csv", 1 + DETECTOR_CLASSES + 4, float)
        labels = []
        for name, valid in {"types": range(len(numbers)), "partOf": range(-1, len(table))}.items():
            column = _table(place / f"{name}.csv", 1, float)[:, 0]
            if len(column) != len(table) or not np.isin(column, valid).all():
                raise InputError(
                    f"{place / name}.csv: needs {len(table)} rows, as features.csv has, each an "
                    f"integer from {valid[0]} to {valid[-1]}."
                )
            labels.append(column.astype(int))
        scores = table[:, 1:-4][:, indoor_first]
        boxes = Boxes(table[:, 0], table[:, -4:], numbers[labels[0]], labels[1], scores)
        splits[split] = _indoor(boxes)
    return splits
