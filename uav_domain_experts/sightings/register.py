"""Merging tracks into sightings: one for each object, however often it comes into view."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uav_domain_experts.sightings.evidence import Evidence, Visit
from uav_domain_experts.sightings.ground import Floats, Place
from uav_domain_experts.sightings.matching import assign
from uav_domain_experts.sightings.tracker import MEMORY_S

_SAME_OBJECT = 9.21
"""The separation within which 99 % of an object's later visits fall."""
_SHARED_ERROR, _SHARED_FOR_S = 0.8, 15.0
"""Two looks in one pass are wrong in the same way, and so must agree more closely."""
_MIRRORED_ERROR = 0.6
"""From opposite sides, the errors of the angles point opposite ways, and add up."""


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    """One object on the ground. Ids count from 1, and are not those of the tracks."""

    id: int
    evidence: Evidence

    @property
    def class_name(self) -> str:
        return self.evidence.class_name

    @property
    def place(self) -> Place:
        return self.evidence.place

    @property
    def label(self) -> str:
        return f"{self.class_name} {self.id}"


class Register:
    """A sighting is the evidence of its ended visits, and of the one that may be going on.

    `visits` are keyed by track id, and `sightings` are in the order of their ids.
    """

    def __init__(self, least_frames: int) -> None:
        self.visits: defaultdict[int, Visit] = defaultdict(Visit)
        self.sightings: dict[int, Sighting] = {}
        self._least_frames = least_frames
        self._ended: dict[int, Evidence] = {}
        self._ids = itertools.count(1)

    def settle(self, now_s: float) -> bool:
        """Bring the sightings up to date with the visits. Returns whether any changed."""
        seen = [visit for visit in self.visits.values() if visit.settle(self._least_frames)]
        if any(visit.sighting_id is None for visit in seen):
            self._match(seen)
        for visit in seen:
            assert visit.evidence and visit.sighting_id, "it is settled and matched"
            evidence = visit.evidence
            if earlier := self._ended.get(visit.sighting_id):
                evidence = earlier.followed_by(evidence, same_track=False)
            self.sightings[visit.sighting_id] = Sighting(visit.sighting_id, evidence)
        for track_id in [i for i, visit in self.visits.items() if visit.last_s < now_s - MEMORY_S]:
            self._end(track_id)
        return bool(seen)

    def retire(self) -> list[Sighting]:
        """Give up the sightings that are out of view."""
        held = {visit.sighting_id for visit in self.visits.values()}
        retired = [sighting for sighting in self.sightings.values() if sighting.id not in held]
        for sighting in retired:
            del self.sightings[sighting.id], self._ended[sighting.id]
        return retired

    def _end(self, track_id: int) -> None:
        if sighting_id := self.visits.pop(track_id).sighting_id:
            self._ended[sighting_id] = self.sightings[sighting_id].evidence

    def _match(self, seen: Sequence[Visit]) -> None:
        """All that may be old acquaintances are paired anew, as a group.

        The first of three friends to come into view may well be taken for another, until the rest
        show how the whole group is shifted.
        """
        seekers = [visit for visit in seen if not visit.founded]
        for visit in seekers:
            if old_id := visit.sighting_id:
                self.sightings[old_id] = Sighting(old_id, self._ended[old_id])
            visit.sighting_id = None
        latest = [visit.evidence for visit in seekers if visit.evidence]
        if known := self._near(latest, {visit.sighting_id for visit in seen}):
            holders = {visit.sighting_id: track_id for track_id, visit in self.visits.items()}
            costs = _costs(latest, [sighting.evidence for sighting in known])
            for row, column in zip(*assign(costs, _SAME_OBJECT), strict=True):
                if (sighting_id := known[column].id) in holders:
                    self._end(holders[sighting_id])
                seekers[row].sighting_id = sighting_id
        for visit in seekers:
            if visit.sighting_id is None:
                visit.sighting_id, visit.founded = next(self._ids), True

    def _near(self, latest: Sequence[Evidence], in_view: set[int | None]) -> list[Sighting]:
        """The sightings that could be close enough, which are few of a long flight's."""
        norths, easts, nn, _, ee = np.array([each.place for each in latest]).T
        south, north, west, east = (float(f(x)) for x in (norths, easts) for f in (np.min, np.max))
        variance = float((nn + ee).max())

        def is_near(place: Place) -> bool:
            n, e, nn, _, ee = place
            reach = math.sqrt(_SAME_OBJECT * (variance + nn + ee) * (1 + _MIRRORED_ERROR))
            return south - reach < n < north + reach and west - reach < e < east + reach

        return [
            each
            for each in self.sightings.values()
            if is_near(each.evidence.place) and each.id not in in_view
        ]


def _costs(latest: Sequence[Evidence], known: Sequence[Evidence]) -> Floats:
    """Infinite for two that were in view together, or were never taken for the same class."""
    new = Place(*np.array([each.place for each in latest]).T[:, :, None])
    old = Place(*np.array([each.place for each in known]).T[:, None, :])
    gaps_s = np.subtract.outer([each.first_s for each in latest], [each.last_s for each in known])

    variances = new.north_variance + new.east_variance, old.north_variance + old.east_variance
    alike = 2 * np.minimum(*variances) / np.add(*variances)
    turns_deg = np.subtract.outer([e.heading_deg for e in latest], [e.heading_deg for e in known])
    facing = np.cos(np.radians(turns_deg))
    lasting = np.exp(-np.maximum(gaps_s, 0) / _SHARED_FOR_S)
    shared = alike * facing * np.where(facing > 0, _SHARED_ERROR * lasting, _MIRRORED_ERROR)

    names = {name for each in latest for name in each.votes}
    new_classes, old_classes = (
        np.array([[name in each.votes for name in names] for each in side])
        for side in (latest, known)
    )
    gone = np.array([each.moving for each in known]) & (gaps_s > MEMORY_S)
    possible = (gaps_s > 0) & (new_classes @ old_classes.T) & ~gone
    return np.where(possible, new.separation(old) / (1 - shared), np.inf)
