"""The boxes found in one frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.domains import GENERALIST


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """Parallel arrays, with boxes in the source image's pixels. Empty means "nothing here".

    `capped` is true when more objects passed the threshold than the detector reports per frame.
    """

    xyxy: NDArray[np.float32]
    scores: NDArray[np.float32]
    class_ids: NDArray[np.int64]
    expert: str = GENERALIST
    capped: bool = False

    def __post_init__(self) -> None:
        count = len(self.scores)
        shapes = (self.xyxy.shape, self.scores.shape, self.class_ids.shape)
        if shapes != ((count, 4), (count,), (count,)):
            raise ValueError(f"expected shapes (n, 4), (n,) and (n,), found {shapes}")

    @classmethod
    def empty(cls, expert: str = GENERALIST) -> "Detections":
        return cls(
            np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.int64), expert
        )

    def __len__(self) -> int:
        return len(self.scores)

    def select(self, rows: NDArray[Any] | slice) -> "Detections":
        """The detections picked by a mask, indices or a slice."""
        return Detections(
            self.xyxy[rows], self.scores[rows], self.class_ids[rows], self.expert, self.capped
        )
