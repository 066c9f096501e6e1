"""The indoor types of PASCAL-Part, and a table of boxes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

TYPES = (
    *("bottle", "body", "cap", "pottedplant", "plant", "pot", "tvmonitor", "screen"),
    *("chair", "sofa", "diningtable"),
)
PART_OF = {
    "body": "bottle",
    "cap": "bottle",
    "plant": "pottedplant",
    "pot": "pottedplant",
    "screen": "tvmonitor",
}
DETECTOR_CLASSES = 60
SCALE = 500


@dataclass(frozen=True)
class Boxes:
    """One row a box. `scores` are a detector's, those of `TYPES` first, or have no columns."""

    image: np.ndarray
    corners: np.ndarray  # x1, y1, x2, y2, in pixels
    types: np.ndarray  # places in TYPES
    whole: np.ndarray  # the row that this one is part of, or -1
    scores: np.ndarray

    @property
    def features(self) -> np.ndarray:
        """The tensor that stands for each box: its scores, then its scaled corners."""
        return np.hstack([self.scores, self.corners / SCALE]).astype(np.float32)

    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every ordered pair within an image, self-pairs included: (part, whole, is it so)."""
        rows = pd.DataFrame({"image": self.image, "row": range(len(self.image))})
        first, second = rows.merge(rows, on="image")[["row_x", "row_y"]].to_numpy(copy=True).T
        return first, second, self.whole[first] == second

    def select(self, keep: np.ndarray) -> "Boxes":
        """The rows where `keep` is true. A part whose whole is dropped has none."""
        new_row = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)
        kept = (self.image[keep], self.corners[keep], self.types[keep])
        return Boxes(*kept, new_row[self.whole[keep]], self.scores[keep])


def from_rows(rows: list[tuple]) -> Boxes:
    """Boxes with no scores, from rows of (image, corners, type, whole)."""
    image, corners, types, whole = map(np.array, zip(*rows, strict=True))
    return Boxes(image, corners, types, whole, scores=np.empty((len(rows), 0)))
