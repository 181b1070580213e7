"""What a dataset knows about one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.domains import EVERYWHERE, Domain
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.datasets.labels import Labels

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")

ScoringProtocol = Literal["coco", "visdrone", "uavdt"]

NEW = -1
"""The id of a record that the writer is to number."""

UNKNOWN_STATE = FlightState()


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Record:
    """`labels` is `None` for an unlabelled frame, and empty where there is nothing to find.

    `image` is relative to the dataset's folder, and `None` where only labels were imported; the
    size may then be unknown too. `label_domain` holds coarse domain labels, for the axes on which
    `state` has no number. `duplicate_of` names the frame for which this one was set aside.
    """

    id: int = NEW
    name: str = ""
    image: str | None = None
    width: int | None = None
    height: int | None = None
    flight: str = "flight"
    day: str | None = None
    split: Split | None = None
    stamp_ns: int | None = None
    state: FlightState = UNKNOWN_STATE
    provenance: Mapping[str, Provenance] = field(default_factory=dict)
    camera: Camera | None = None
    label_domain: Domain = EVERYWHERE
    labels: Labels | None = None
    duplicate_of: int | None = None

    @property
    def focal_px(self) -> float | None:
        return None if self.camera is None else self.camera.focal_px

    @property
    def typical_state(self) -> FlightState:
        """What a model is told: `state`, with the middle of a coarse label for a missing number."""
        return self.label_domain.fill(self.state)

    @property
    def is_checked(self) -> bool:
        """Whether the frame has labels that a person stands behind."""
        return self.labels is not None and self.labels.is_checked

    @property
    def object_count(self) -> int:
        return 0 if self.labels is None else len(self.labels) - int(self.labels.ignore.sum())

    def focal_px_for(self, told: FlightState) -> float | None:
        """The lens to tell a model with it. As in training, none rescales a label's altitude."""
        if self.state.altitude_m is None and told.altitude_m == self.typical_state.altitude_m:
            return None
        return self.focal_px

    def lies_in(self, domain: Domain) -> bool:
        return domain.contains(self.state, self.label_domain)


def local_day(state: FlightState) -> str | None:
    """The date by the sun at the drone, so that UTC's midnight does not cut a day's flying."""
    if state.utc_ns is None:
        return None
    seconds = state.utc_ns / 1e9 + (state.longitude_deg or 0.0) / 15 * 3600
    return (date(1970, 1, 1) + timedelta(seconds=seconds)).isoformat()
