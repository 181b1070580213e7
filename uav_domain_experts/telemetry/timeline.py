"""Messages in, and an answer to "what was the state when this image was taken?" out."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.core.geometry import camera_angles
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.telemetry import topics
from uav_domain_experts.telemetry.attitude import Attitude, Pointing
from uav_domain_experts.telemetry.clock import ClockWatch
from uav_domain_experts.telemetry.height import Height
from uav_domain_experts.telemetry.navigation import Navigation
from uav_domain_experts.telemetry.px4_dds import Px4Dds
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.sun import is_night
from uav_domain_experts.telemetry.track import Moment

_Reader = Callable[[Any, Moment], None]

_LIGHT_SETTING = Provenance("light setting")


class Telemetry:
    """One vehicle's recent past. Its methods may be called from different threads.

    Messages are rclpy's or rosbags' objects. `available` gives a bag's topics with their types,
    among which the telemetry is then found under any namespace.
    """

    def __init__(
        self, settings: TelemetrySettings | None = None, available: Mapping[str, str] | None = None
    ) -> None:
        self.settings = settings = settings or TelemetrySettings()
        self.sources: Mapping[str, topics.Source] = (
            topics.configured_topics(settings)
            if available is None
            else topics.matching_topics(settings, available)
        )
        self.topics: Mapping[str, str] = {
            topic: source.type for topic, source in self.sources.items()
        }
        self._height = Height(settings)
        self._attitude = Attitude(settings)
        self._navigation = Navigation(settings)
        self._readers = self._make_readers()
        self._delay_ns = round(settings.camera_delay_s * 1e9)
        self._heard_ns: dict[str, int] = {}
        self._clock = ClockWatch()
        self._last_fix: tuple[float, float] | None = None
        self._lock = threading.Lock()

    def _make_readers(self) -> dict[topics.Source, tuple[_Reader, ...]]:
        height, attitude, navigation = self._height, self._attitude, self._navigation
        px4 = Px4Dds(height, attitude, navigation, self.settings.gimbal_id)
        readers: dict[topics.Source, tuple[_Reader, ...]] = {
            topics.STATE: (height.add_state,),
            topics.ALTITUDE: (height.add_altitude,),
            topics.RELATIVE_ALTITUDE: (height.add_relative_altitude,),
            topics.ODOMETRY: (height.add_odometry, navigation.add_odometry),
            topics.TERRAIN: (height.add_terrain,),
            topics.IMU: (attitude.add_imu,),
            topics.COMPASS: (attitude.add_compass,),
            topics.GIMBAL: (attitude.add_gimbal,),
            topics.MOUNT_ORIENTATION: (attitude.add_mount_orientation,),
            topics.MOUNT_STATUS: (attitude.add_mount_status,),
            topics.POSITION: (partial(navigation.add_fix, topics.POSITION),),
            topics.RAW_FIX: (partial(navigation.add_fix, topics.RAW_FIX),),
            topics.VELOCITY: (navigation.add_velocity,),
            topics.TIME_REFERENCE: (navigation.add_time,),
            topics.PX4_STATUS: (px4.add_status,),
            topics.PX4_LOCAL_POSITION: (px4.add_local_position,),
            topics.PX4_GLOBAL_POSITION: (px4.add_global_position,),
            topics.PX4_ATTITUDE: (px4.add_attitude,),
            topics.PX4_GIMBAL: (px4.add_gimbal,),
        }
        for source in (topics.OWN_RANGEFINDER, *topics.STOCK_RANGEFINDERS):
            readers[source] = (partial(height.add_range, source),)
        return readers

    @property
    def is_px4(self) -> bool:
        """Whether the settings, or the messages so far, show that the autopilot is PX4."""
        return self._height.is_px4

    @property
    def is_armed(self) -> bool:
        """As last reported. A lost link changes nothing, since it says nothing about the motors."""
        return self._height.armed

    def last_heard_ns(self, source_name: str) -> int | None:
        """When a source's latest message arrived, whether or not its values could be used."""
        return self._heard_ns.get(source_name)

    def take_clock_jump(self) -> str | None:
        """How far the stamps have jumped against the arrivals, if they have since the last call."""
        with self._lock:
            return self._clock.take_jump()

    def hear(self, topic: str, arrival_ns: int) -> None:
        """Note that a topic is not silent, without the cost of reading its message."""
        self._heard_ns[self.sources[topic].name] = arrival_ns

    def add(self, topic: str, message: Any, arrival_ns: int) -> None:
        """Take in a message from one of `topics`."""
        source = self.sources[topic]
        stamp = sent_ns(message)
        moment = Moment(stamp or arrival_ns, arrival_ns)
        with self._lock:
            self._heard_ns[source.name] = arrival_ns
            self._clock.see(source.name, stamp, arrival_ns)
            for read in self._readers[source]:
                read(message, moment)

    def pointing_at(self, image_stamp_ns: int | None, arrival_ns: int) -> Pointing | None:
        """The camera's orientation as a quaternion, for casting rays."""
        moment = self._exposure(image_stamp_ns, arrival_ns)
        with self._lock:
            return self._attitude.camera_at(moment, self._attitude.airframe_at(moment))

    def state_at(
        self, image_stamp_ns: int | None, arrival_ns: int
    ) -> tuple[FlightState, Mapping[str, Provenance]]:
        """The state at an image's exposure, from what has been added so far. It never waits."""
        moment = self._exposure(image_stamp_ns, arrival_ns)
        with self._lock:
            airframe = self._attitude.airframe_at(moment)
            pointing = self._attitude.camera_at(moment, airframe)
            height = self._height.at(moment, airframe[0] if airframe else None)
            position = self._navigation.position_at(moment)
            velocity = self._navigation.velocity_at(moment)
            utc = self._navigation.utc_at(moment)

        known: dict[str, Provenance] = {}
        altitude_m = reference = pitch_deg = roll_deg = heading_deg = None
        latitude_deg = longitude_deg = north_mps = east_mps = down_mps = utc_ns = night = None
        if height:
            altitude_m, known["altitude_m"], reference = height
            altitude_m = _rounded(altitude_m)
        if pointing:
            angles = camera_angles(pointing.orientation)
            pitch_deg, roll_deg = _rounded(angles.pitch_deg), _rounded(angles.roll_deg)
            known["pitch_deg"] = known["roll_deg"] = pointing.provenance
            if pointing.has_heading:
                heading_deg = _rounded(angles.heading_deg) % 360
                known["heading_deg"] = pointing.provenance
        if position:
            latitude_deg, longitude_deg = self._last_fix = position[0]
            known["latitude_deg"] = known["longitude_deg"] = position[1]
        if velocity:
            north_mps, east_mps, down_mps = velocity[0]
            known["velocity_north_mps"] = known["velocity_east_mps"] = velocity[1]
            known["velocity_down_mps"] = velocity[1]
        if utc:
            utc_ns, known["utc_ns"] = utc
        if self.settings.light != "auto":
            night, known["night"] = self.settings.light == "night", _LIGHT_SETTING
        elif utc and self._last_fix:
            # No drone flies far enough to move the sun, so the light outlasts a lost fix.
            night, known["night"] = is_night(*self._last_fix, utc[0]), utc[1]
        state = FlightState(
            altitude_m=altitude_m,
            altitude_reference=reference,
            pitch_deg=pitch_deg,
            roll_deg=roll_deg,
            heading_deg=heading_deg,
            latitude_deg=latitude_deg,
            longitude_deg=longitude_deg,
            velocity_north_mps=north_mps,
            velocity_east_mps=east_mps,
            velocity_down_mps=down_mps,
            utc_ns=utc_ns,
            night=night,
        )
        return state, known

    def _exposure(self, image_stamp_ns: int | None, arrival_ns: int) -> Moment:
        return Moment((image_stamp_ns or arrival_ns) - self._delay_ns, arrival_ns - self._delay_ns)


def sent_ns(message: Any) -> int:
    """A message's stamp: its header's, or PX4's microseconds. 0 if it has none."""
    header = getattr(message, "header", None)
    return 1000 * int(getattr(message, "timestamp", 0)) if header is None else stamp_ns(header)


def _rounded(value: float) -> float:
    """To a thousandth, so that a gimbal set to 70 degrees is not in the band below at 69.99999."""
    return round(value * 1000) / 1000
