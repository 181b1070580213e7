"""A flight along a street that climbs from 60 to 130 m while the camera tilts."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.random import Generator

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.mavros_messages import (
    Firmware,
    Outgoing,
    camera_messages,
    telemetry_messages,
)
from uav_domain_experts.sources.simulator.ground import ground_texture
from uav_domain_experts.sources.simulator.sensor import Sensor
from uav_domain_experts.sources.simulator.view import Objects, Pose, View
from uav_domain_experts.sources.simulator.world import CLASS_NAMES, World, street

FLIGHT_PREFIX = "simulated-"
"""How the name of every simulated flight begins."""

_HOME_DEG = (47.397742, 8.545594)
"""Where PX4's own simulator starts, in Zurich."""
_METRES_PER_DEG = (111_178.6, 75_489.7)
"""North and east at that latitude, on WGS 84."""
_NOON_NS = 1_726_398_000 * NS_PER_S
"""2024-09-15 11:00 UTC."""
_CAMERA_DELAY_NS = 20_000_000

_PHASES = (0.0, 0.4, 0.5, 1.0)
_PITCHES_DEG = (30.0, 90.0, 90.0, 45.0)
_ALTITUDES_M = (60.0, 130.0)
_DISTANCE_M = 180.0

_GROUND, _WORLD, _ROUTE, _SENSOR, _NOISE = range(5)
"""Independent random streams."""


@dataclass(frozen=True, slots=True, eq=False)
class SimulatedFrame:
    frame: Frame
    objects: Objects


class Mission:
    """The same arguments give the same frames, in whatever order they are asked for.

    For fewer frames of the same flight, lower `rate_hz`. `route` gives the pose at each second, in
    place of the climb, and must keep the horizon out of view. `world` replaces the street's bodies.
    """

    class_names = CLASS_NAMES
    camera = Camera.centred(640, 512, 2050.0)

    def __init__(
        self,
        seed: int = 0,
        *,
        night: bool = True,
        duration_s: float = 30.0,
        rate_hz: float = 10.0,
        route: Callable[[float], Pose] | None = None,
        world: World | None = None,
    ) -> None:
        if not (seed >= 0 and 0 < duration_s < math.inf and 0 < rate_hz < math.inf):
            raise SettingError("a mission needs a seed from 0, and a duration and a rate above 0")
        self.seed, self.night, self.duration_s, self.rate_hz = seed, night, duration_s, rate_hz
        self.name = f"{FLIGHT_PREFIX}{'night' if night else 'day'}-{seed}"
        self.start_ns = _NOON_NS + (10 * 3600 * NS_PER_S if night else 0)
        self.world = world or street(self._rng(_WORLD), night)
        self.route = route or self._climb
        rng = self._rng(_ROUTE)
        self._heading_deg = float(rng.choice((-1, 1)) * rng.uniform(15, 45))

    def __len__(self) -> int:
        return max(1, round(self.duration_s * self.rate_hz))

    def stamp_ns(self, index: int) -> int:
        return self.start_ns + round(index * NS_PER_S / self.rate_hz)

    def state(self, index: int) -> FlightState:
        step_s, time_s = 1e-3, index / self.rate_hz
        pose, ahead = self.route(time_s), self.route(time_s + step_s)
        latitude_deg, longitude_deg = self.latitude_longitude(pose.north_m, pose.east_m)
        return FlightState(
            altitude_m=pose.altitude_m,
            altitude_reference="ground",
            pitch_deg=pose.pitch_deg,
            roll_deg=0.0,
            heading_deg=pose.heading_deg % 360,
            night=self.night,
            latitude_deg=latitude_deg,
            longitude_deg=longitude_deg,
            velocity_north_mps=(ahead.north_m - pose.north_m) / step_s,
            velocity_east_mps=(ahead.east_m - pose.east_m) / step_s,
            velocity_down_mps=(pose.altitude_m - ahead.altitude_m) / step_s,
            utc_ns=self.stamp_ns(index),
        )

    @staticmethod
    def latitude_longitude(north_m: float, east_m: float) -> tuple[float, float]:
        """The world is flat, and laid on the map at the take-off point's scale."""
        north_deg, east_deg = north_m / _METRES_PER_DEG[0], east_m / _METRES_PER_DEG[1]
        return _HOME_DEG[0] + north_deg, _HOME_DEG[1] + east_deg

    def objects(self, index: int) -> Objects:
        """A frame's true objects, without the cost of drawing it."""
        return self._view(index).objects()

    def image(self, index: int) -> Image:
        return self._expose(self._view(index), index)

    def frame(self, index: int) -> SimulatedFrame:
        view = self._view(index)
        frame = Frame(
            self._expose(view, index), self.stamp_ns(index), self.state(index), self.camera
        )
        return SimulatedFrame(frame, view.objects())

    def frames(self) -> Iterator[SimulatedFrame]:
        return map(self.frame, range(len(self)))

    def messages(self, firmware: Firmware = "px4") -> Iterator[Outgoing]:
        """Each frame's telemetry, calibration and image, in order of arrival."""
        delay_ns = min(_CAMERA_DELAY_NS, round(NS_PER_S / self.rate_hz / 2))
        for index in range(len(self)):
            stamp_ns = self.stamp_ns(index)
            yield from telemetry_messages(self.state(index), stamp_ns, firmware)
            yield from camera_messages(self.image(index), self.camera, stamp_ns, delay_ns)

    def write_bag(self, path: Path, firmware: Firmware = "px4") -> None:
        with staged(path) as scratch, BagWriter(scratch) as bag:
            for message in self.messages(firmware):
                bag.write(message.topic, message.type, message.arrival_ns, message.data)

    def _rng(self, stream: int, index: int = 0) -> Generator:
        return np.random.default_rng((self.seed, stream, index))

    @cached_property
    def _ground(self) -> Image:
        return ground_texture(self._rng(_GROUND), self.night)

    @cached_property
    def _sensor(self) -> Sensor:
        return Sensor(self.camera, self._rng(_SENSOR))

    def _view(self, index: int) -> View:
        time_s = index / self.rate_hz
        return View(self.world, self.camera, self.route(time_s), time_s)

    def _expose(self, view: View, index: int) -> Image:
        return self._sensor.expose(view.render(self._ground), self._rng(_NOISE, index))

    def _climb(self, time_s: float) -> Pose:
        """The camera looks across the road at a slant, and the drone sidesteps to stay on it."""
        phase = time_s / self.duration_s
        altitude_m = float(np.interp(phase, (0, 1), _ALTITUDES_M))
        pitch_deg = float(np.interp(phase, _PHASES, _PITCHES_DEG))
        ahead_m = altitude_m / math.tan(math.radians(pitch_deg))
        east_m = -1.5 - ahead_m * math.sin(math.radians(self._heading_deg))
        return Pose(phase * _DISTANCE_M, east_m, altitude_m, pitch_deg, self._heading_deg)
