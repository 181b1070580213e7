"""An image together with what was known when it was taken."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.core.pixels import Image


@dataclass(frozen=True, slots=True, eq=False)
class Reduction:
    """An image was decoded at exactly 1/`factor` of its size. `decode` gives all its pixels."""

    factor: int
    decode: Callable[[], Image]


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """`provenance` is keyed by the names of the `FlightState` fields that are known.

    Only the flight pipeline makes frames with a `reduction`. Their camera and their boxes are
    still in the pixels of the full `size`.
    """

    image: Image
    stamp_ns: int | None = None
    state: FlightState = field(default_factory=FlightState)
    camera: Camera | None = None
    provenance: Mapping[str, Provenance] = field(default_factory=dict)
    reduction: Reduction | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, as the camera sent it."""
        factor = self.reduction.factor if self.reduction else 1
        return self.image.shape[1] * factor, self.image.shape[0] * factor

    def full_image(self) -> Image:
        return self.reduction.decode() if self.reduction else self.image

    @property
    def focal_px(self) -> float | None:
        return None if self.camera is None else self.camera.focal_px
