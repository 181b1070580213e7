"""An image together with what was known when it was taken."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.core.pixels import Image


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """`provenance` is keyed by the names of the `FlightState` fields that are known."""

    image: Image
    stamp_ns: int | None = None
    state: FlightState = field(default_factory=FlightState)
    camera: Camera | None = None
    provenance: Mapping[str, Provenance] = field(default_factory=dict)

    @property
    def focal_px(self) -> float | None:
        return None if self.camera is None else self.camera.focal_px
