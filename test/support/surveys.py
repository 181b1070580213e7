"""Simulated flights whose true boxes, with noise, go through real telemetry into a `Survey`."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from support import telemetry as mavros
from uav_domain_experts.core import geometry
from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.sightings.settings import ErrorBudget
from uav_domain_experts.sightings.survey import Survey
from uav_domain_experts.sources.simulator import Mission, Pose
from uav_domain_experts.sources.simulator.view import View
from uav_domain_experts.sources.simulator.world import Placement, World, place
from uav_domain_experts.telemetry.timeline import Telemetry

PICTURE = np.random.default_rng(0).integers(40, 80, (512, 640), np.uint8)
HOVER = FlightState(80, 90, False, "ground", 0, 0, 47.0, 8.0, 0, 0, 0, mavros.START_NS)


@dataclass(frozen=True)
class Faults:
    """Biases last the whole flight. `noise` scales what changes with each sample and box."""

    north_m: float = 0.0
    east_m: float = 0.0
    height_m: float = 0.0
    pitch_deg: float = 0.0
    roll_deg: float = 0.0
    heading_deg: float = 0.0
    slope: tuple = (0.0, 0.0)
    lag_s: float = 0.0
    gimbal_hz: float = math.inf
    noise: float = 0.0
    missed: float = 0.0
    above_home: bool = False

    @classmethod
    def drawn(cls, rng, **changes):
        """Biases as large as the default budget expects, and a slope of 2 degrees any way."""
        budget, downhill = ErrorBudget(), rng.uniform(0, 2 * math.pi)
        above_home = changes.get("above_home", False)
        faults = cls(
            *rng.normal(0, budget.position_error_m, 2),
            rng.normal(0, budget.home_height_error_m if above_home else budget.height_error_m),
            *rng.normal(0, budget.tilt_error_deg, 2),
            rng.normal(0, budget.heading_error_deg),
            slope=tuple(0.035 * np.array([math.cos(downhill), math.sin(downhill)])),
            lag_s=0.15,
            gimbal_hz=1.0,
            noise=1.0,
            missed=0.1,
        )
        return replace(faults, **changes)


class Hillside(World):
    def __init__(self, placed, slope):
        super().__init__(placed)
        self._slope = np.array(slope)

    def positions(self, time_s):
        positions = super().positions(time_s)
        positions[:, 2] = -positions[:, :2] @ self._slope
        return positions


def populate(layout, slope=(0.0, 0.0)):
    """`layout` has a class name, north and east, and perhaps a heading and a speed."""
    rng = np.random.default_rng(0)
    return Hillside([place(name, Placement(*at), rng, True) for name, *at in layout], slope)


def scatter(rng, count, north_m, east_m, classes=("person", "person", "car", "bicycle")):
    """At least 1.5 m apart."""
    spots = []
    while len(spots) < count:
        spot = rng.uniform(*north_m), rng.uniform(*east_m)
        if all(math.dist(spot, other) > 1.5 for other in spots):
            spots.append(spot)
    return [(rng.choice(classes), *spot, rng.uniform(0, 360)) for spot in spots]


def there_and_back(length_m=200.0, pitch_deg=60.0, speed_mps=8.0, turn_s=6.0):
    """North from 80 m and south again, looking ahead. Returns the route and its duration."""
    ahead_m = 80 / math.tan(math.radians(pitch_deg)) + 30
    leg_s = (length_m + ahead_m + ahead_m) / speed_mps
    times = (0, leg_s, leg_s + turn_s, 2 * leg_s + turn_s)

    def route(time_s):
        north_m = np.interp(time_s, times, (-ahead_m, *[length_m + ahead_m] * 2, -ahead_m))
        heading_deg = np.interp(time_s, times, (0, 0, 180, 180))
        return Pose(float(north_m), 0.0, 80.0, pitch_deg, float(heading_deg))

    return route, times[-1]


@dataclass
class Flight:
    """Each of `boxes` is a frame's number, a true identity, its track id and its place or None."""

    world: World
    survey: Survey
    boxes: list = field(default_factory=list)

    @property
    def sightings(self):
        return self.survey.chart.sightings

    def truth(self, identity, time_s=0.0):
        """In the survey's own frame."""
        on_map = Mission.latitude_longitude(*self.world.positions(time_s)[identity, :2])
        return self.survey.chart.origin.to_metres(*on_map)

    def located(self):
        truths = [self.truth(identity) for identity in range(len(self.world.bodies))]
        return [(at, truths[identity]) for _, identity, _, at in self.boxes if at]

    def id_changes(self, within_frames=10):
        """Changes of an object's id, and of an id's object, between frames close together."""
        last_id, last_owner, changes = {}, {}, 0
        for number, identity, track_id, _ in self.boxes:
            then, old_id = last_id.get(identity, (number, track_id))
            changed = old_id != track_id and number - then <= within_frames
            changes += changed or last_owner.get(track_id, identity) != identity
            last_id[identity], last_owner[track_id] = (number, track_id), identity
        return changes


def fly(world, route, duration_s, faults=None, *, rate_hz=10.0, seed=0, lens=None, survey=None):
    """Telemetry comes at the camera's rate, and the gimbal's at its own. `lens` is by the time."""
    faults, rng, telemetry = faults or Faults(), np.random.default_rng(seed), Telemetry()
    flight, reported = Flight(world, survey or Survey()), -math.inf
    for number in range(round(duration_s * rate_hz)):
        time_s = number / rate_hz
        messages = _navigation(route, time_s, faults, rng)
        if time_s >= reported + 1 / faults.gimbal_hz - 1e-6:
            messages, reported = [*messages, _gimbal(route(time_s), faults, rng)], time_s
        mavros.feed(telemetry, time_s, *messages)

        camera, exposed_s = lens(time_s) if lens else Mission.camera, time_s - faults.lag_s
        objects = View(world, camera, route(exposed_s), exposed_s).objects()
        kept = rng.permutation(np.flatnonzero(rng.random(len(objects.xyxy)) >= faults.missed))
        xyxy = objects.xyxy[kept] + rng.normal(0, faults.noise, (len(kept), 4))
        scores = rng.uniform(0.5, 0.9, len(kept)).astype(np.float32)
        found = Detections(xyxy.astype(np.float32), scores, objects.class_ids[kept])

        stamp_ns = mavros.ns(time_s)
        state, provenance = telemetry.state_at(stamp_ns, stamp_ns)
        frame = Frame(PICTURE, stamp_ns, state, camera, provenance)
        pointing = telemetry.pointing_at(stamp_ns, stamp_ns)
        tracked = flight.survey.track(frame, found, pointing and pointing.orientation)
        places = flight.survey.record(tracked, Mission.class_names).by_row()
        flight.boxes += [
            (number, identity, tracked.ids[row], places.get(row))
            for row, identity in enumerate(objects.identities[kept].tolist())
        ]
    flight.survey.settle()
    return flight


def _navigation(route, time_s, faults, rng):
    pose, ahead = route(time_s), route(time_s + 0.001)
    north_m, east_m, height_m = rng.normal(0, 0.2 * faults.noise, 3)
    north_m += pose.north_m + faults.north_m
    east_m += pose.east_m + faults.east_m
    height_m += pose.altitude_m + faults.height_m
    clearance_m = height_m - np.dot(faults.slope, (pose.north_m, pose.east_m))
    step = (
        ahead.east_m - pose.east_m,
        ahead.north_m - pose.north_m,
        ahead.altitude_m - pose.altitude_m,
    )
    return [
        mavros.fix(*Mission.latitude_longitude(north_m, east_m)),
        mavros.altitude(height_m, math.nan if faults.above_home else clearance_m),
        mavros.velocity(np.multiply(step, 1000) + rng.normal(0, 0.1 * faults.noise, 3)),
    ]


def _gimbal(pose, faults, rng):
    roll_deg, pitch_deg, heading_deg = rng.normal(0, 0.2 * faults.noise, 3)
    return mavros.gimbal(
        geometry.compose(
            geometry.from_euler(
                roll_deg + faults.roll_deg, 0, pose.heading_deg + faults.heading_deg + heading_deg
            ),
            geometry.about_right(-pose.pitch_deg - faults.pitch_deg - pitch_deg),
        ),
        flags=92,
    )


def look(
    survey,
    times_s,
    centres,
    *,
    state=HOVER,
    class_id=0,
    score=0.8,
    image=PICTURE,
    names=("person", "car"),
    gimbal_age_s=0.0,
    reduction=None,
):
    """Show a survey the same boxes at each of these times, and return it."""
    xyxy = np.reshape([(x - 5, y - 8, x + 5, y + 8) for x, y in centres], (-1, 4))
    scores, class_ids = np.full(len(xyxy), score, np.float32), np.full(len(xyxy), class_id)
    found = Detections(xyxy.astype(np.float32), scores, class_ids)
    ages = {"pitch_deg": Provenance("gimbal", gimbal_age_s)}
    for time_s in times_s:
        frame = Frame(image, mavros.ns(time_s), state, Mission.camera, ages, reduction)
        survey.record(survey.track(frame, found), names)
    survey.settle()
    return survey
