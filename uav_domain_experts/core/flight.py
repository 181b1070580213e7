"""What the drone knew when a frame was taken."""

from dataclasses import dataclass
from typing import Literal

AltitudeReference = Literal["ground", "home"]


@dataclass(frozen=True, slots=True)
class FlightState:
    """Every field is optional, and unknown is `None`.

    The angles are the camera's, not the airframe's. `pitch_deg` is its depression: 0 at the
    horizon, 90 straight down. `heading_deg` runs clockwise from north, and `roll_deg` is positive
    with the image's right side down.
    """

    altitude_m: float | None = None
    pitch_deg: float | None = None
    night: bool | None = None
    altitude_reference: AltitudeReference | None = None
    roll_deg: float | None = None
    heading_deg: float | None = None
    latitude_deg: float | None = None
    longitude_deg: float | None = None
    velocity_north_mps: float | None = None
    velocity_east_mps: float | None = None
    velocity_down_mps: float | None = None
    utc_ns: int | None = None


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where one field of a `FlightState` came from, and how far its nearest sample was in time."""

    source: str
    age_s: float | None = None
