"""Positions, sightings and ids in the simulator, from true boxes, with and without faults.

The faults are noise, a tenth of the boxes missed, a 1 Hz gimbal, a camera 150 ms late, a slope of
2 degrees, and constant biases drawn from the default errors. So the coverage shows that errors are
carried through correctly, and not that the defaults fit any real drone.
"""

import math
import sys
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from support.surveys import Faults, fly, populate, scatter, there_and_back

from uav_domain_experts.sources.simulator import Mission

SURVEYS = 60


def exact():
    layout = scatter(np.random.default_rng(1), 20, (0, 60), (-9, 9), Mission.class_names)
    for pitch_deg in (90, 60, 45, 30):
        flight = fly(populate(layout), *there_and_back(60, pitch_deg), rate_hz=5)
        errors_m = [math.dist(place[:2], truth) for place, truth in flight.located()]
        radius_m = np.median([sighting.place.radius_m for sighting in flight.sightings])
        print(
            f"exact telemetry, 80 m, pitch {pitch_deg}: median error {np.median(errors_m):.2f} m; "
            f"stated radius {radius_m:.0f} m"
        )


def faulty():
    held, counts, changes = [], Counter(), 0
    for seed in range(SURVEYS):
        rng = np.random.default_rng(seed)
        faults = Faults.drawn(rng, above_home=seed % 2 == 1)
        world = populate(scatter(rng, 20, (0, 200), (-9, 9)), faults.slope)
        route = there_and_back(200, (90, 60, 45)[seed % 3])
        flight = fly(world, *route, faults, rate_hz=5, seed=seed)
        held += [place.holds(*truth) for place, truth in flight.located()]
        counts[len(flight.sightings)] += 1
        changes += flight.id_changes()
    print(
        f"with faults, the 95 % region held the truth for {np.mean(held):.1%} of {len(held)} boxes"
    )
    print(f"{SURVEYS} two-pass surveys of 20 objects, by their sightings: {dict(counts)}")
    print(f"wrong ids: {changes}")


def street():
    mission = Mission()
    flight = fly(mission.world, mission.route, 30, Faults(noise=1, missed=0.1))
    objects = len({identity for _, identity, _, _ in flight.boxes})
    print(
        f"the demo's street, with noise: {len(flight.sightings)} sightings of {objects} objects; "
        f"{flight.id_changes()} wrong ids in {len(flight.boxes)} boxes"
    )


if __name__ == "__main__":
    exact()
    faulty()
    street()
