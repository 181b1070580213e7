"""Places on flat ground: metres from an origin, and how far they may be off."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

CHI_SQUARED_95 = 5.991
"""The squared Mahalanobis distance that holds 95 % of a normal distribution in the plane."""

_EQUATOR_M, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3  # WGS 84.


@dataclass(frozen=True, slots=True)
class LocalFrame:
    """Metres north and east of an origin, at the origin's scale, so that it inverts exactly."""

    latitude_deg: float
    longitude_deg: float

    def to_metres(self, latitude_deg: float, longitude_deg: float) -> tuple[float, float]:
        north, east = self._metres_per_deg()
        return (
            (latitude_deg - self.latitude_deg) * north,
            wrapped_deg(longitude_deg - self.longitude_deg) * east,
        )

    def to_degrees(self, north_m: float, east_m: float) -> tuple[float, float]:
        """Latitude and longitude."""
        north, east = self._metres_per_deg()
        return self.latitude_deg + north_m / north, wrapped_deg(self.longitude_deg + east_m / east)

    def to_ring(self, north_east_m: Floats) -> Floats:
        """Longitude and latitude (n, 2), as maps want them. An outline runs on past 180 degrees."""
        origin = (self.latitude_deg, self.longitude_deg)
        return np.round(north_east_m / self._metres_per_deg() + origin, 7)[:, ::-1]

    def _metres_per_deg(self) -> tuple[float, float]:
        latitude = math.radians(self.latitude_deg)
        squashed = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
        across = math.radians(_EQUATOR_M) / math.sqrt(squashed)
        return across * (1 - _ECCENTRICITY_SQUARED) / squashed, across * math.cos(latitude)


def wrapped_deg(angle_deg: float) -> float:
    """From -180 to 180."""
    return math.remainder(angle_deg, 360)


class Place(NamedTuple):
    """A position in the local frame, and the covariance of its error in square metres."""

    north_m: float
    east_m: float
    north_variance: float
    covariance: float
    east_variance: float

    @property
    def radius_m(self) -> float:
        """The longer half-axis of the region that holds the truth 95 % of the time."""
        return self.ellipse()[0]

    def ellipse(self) -> tuple[float, float, float]:
        """The 95 % region's two half-axes in metres, and the longer one's bearing in degrees."""
        mean = (self.north_variance + self.east_variance) / 2
        half_difference = (self.north_variance - self.east_variance) / 2
        spread = math.hypot(half_difference, self.covariance)
        return (
            math.sqrt(CHI_SQUARED_95 * (mean + spread)),
            math.sqrt(CHI_SQUARED_95 * max(mean - spread, 0.0)),
            math.degrees(math.atan2(self.covariance, half_difference) / 2) % 180,
        )

    def outline(self, corners: int = 24) -> Floats:
        """The 95 % region as a closed ring of north and east, anticlockwise on a map."""
        long_m, short_m, bearing_deg = self.ellipse()
        around = -2 * np.pi * (np.arange(corners + 1) % corners) / corners
        ring = long_m * np.cos(around) + 1j * short_m * np.sin(around)
        ring *= np.exp(1j * math.radians(bearing_deg))
        return np.column_stack([self.north_m + ring.real, self.east_m + ring.imag])

    def holds(self, north_m: float, east_m: float) -> bool:
        """Whether a point is in the 95 % region."""
        return self.separation(Place(north_m, east_m, 0, 0, 0)) <= CHI_SQUARED_95

    def separation(self, other: "Place") -> float:
        """The squared Mahalanobis distance, were the two errors independent."""
        north, east = self.north_m - other.north_m, self.east_m - other.east_m
        nn = self.north_variance + other.north_variance
        ne = self.covariance + other.covariance
        ee = self.east_variance + other.east_variance
        return (ee * north**2 - 2 * ne * north * east + nn * east**2) / (nn * ee - ne**2)
