"""Merging tracks into sightings: one for each object, however often it comes into view."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uav_domain_experts.sightings.evidence import Evidence, Visit
from uav_domain_experts.sightings.ground import Floats, Place, wrapped_deg
from uav_domain_experts.sightings.matching import assign, pairs
from uav_domain_experts.sightings.tracker import MEMORY_S

_SAME_OBJECT = 9.21
"""The separation within which 99 % of an object's later visits fall."""
_NEW_OBJECT = 1000.0
"""Dearer than any pairing, so that a shifted row is matched whole, and not one place along."""
_PASS_S = 15.0
"""Looks that follow each other within this time belong to one pass."""
_SHARED_ERROR = 0.9
"""Two looks in one pass are wrong in the same way, and so must agree more closely."""
_MIRRORED_ERROR = 0.6
"""From opposite sides, the errors of the angles point opposite ways, and add up."""
_WIDEST = _SAME_OBJECT * (1 + _MIRRORED_ERROR)


class Sighting(NamedTuple):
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

    A visit lasts for a pass. `visits` are keyed by their latest track's id,
    and `sightings` are in the order of their ids.
    """

    def __init__(self) -> None:
        self.visits: defaultdict[int, Visit] = defaultdict(Visit)
        self.sightings: dict[int, Sighting] = {}
        self._left_off = 0
        self._ended: dict[int, Evidence] = {}
        self._ids = itertools.count(1)

    @property
    def resting(self) -> int:
        """At least so many sightings have no visit going on."""
        return len(self.sightings) - len(self.visits)

    @property
    def short_tracks(self) -> int:
        """The tracks that have had a position, but in too few frames to become a sighting."""
        return self._left_off + sum(visit.is_short for visit in self.visits.values())

    def settle(self, now_s: float, heading_deg: float | None, least_frames: int) -> bool:
        """Bring the sightings up to date with the visits. Returns whether any changed."""
        changed = [visit for visit in self.visits.values() if visit.settle(least_frames)]
        if new := [visit for visit in changed if visit.sighting_id is None]:
            self._continue_broken_tracks(new)
            changed = [visit for visit in changed if visit.evidence]
        if any(visit.sighting_id is None for visit in new):
            changed = list(dict.fromkeys(self._recognise() + changed))
        for visit in changed:
            assert visit.evidence and visit.sighting_id, "it is settled and matched"
            evidence = visit.evidence
            if earlier := self._ended.get(visit.sighting_id):
                evidence = earlier.followed_by(evidence, same_track=False)
            self.sightings[visit.sighting_id] = Sighting(visit.sighting_id, evidence)
        self._end_visits(now_s, heading_deg)
        return bool(changed)

    def retire(self) -> list[Sighting]:
        """Give up the sightings that have no visit going on."""
        held = {visit.sighting_id for visit in self.visits.values()}
        retired = [sighting for sighting in self.sightings.values() if sighting.id not in held]
        for sighting in retired:
            del self.sightings[sighting.id], self._ended[sighting.id]
        return retired

    def _end_visits(self, now_s: float, heading_deg: float | None) -> None:
        """A pass is also over once the camera has turned round."""
        for track_id, visit in list(self.visits.items()):
            if (unseen_s := now_s - visit.last_s) <= MEMORY_S:
                continue
            if (
                not visit.evidence
                or unseen_s > _PASS_S
                or (
                    heading_deg is not None
                    and abs(wrapped_deg(heading_deg - visit.evidence.heading_deg)) > 90
                )
            ):
                del self.visits[track_id]
                self._left_off += visit.is_short
                if visit.sighting_id:
                    self._ended[visit.sighting_id] = self.sightings[visit.sighting_id].evidence

    def _continue_broken_tracks(self, new: Sequence[Visit]) -> None:
        """A new track takes over the visit of one that was lost in the same place."""
        latest = _evidence(new)
        began_s = max(each.first_s for each in latest)
        lost = [v for v in self.visits.values() if v.sighting_id and v.last_s < began_s]
        for row, column in _matches(latest, _evidence(lost), _SAME_OBJECT):
            new[row].take_over(lost[column])

    def _recognise(self) -> list[Visit]:
        """Pair the visits of this pass anew with the sightings of earlier ones. Returns the moved.

        The first of a row to come into view may well be taken for its neighbour, until the rest
        show how the whole row is shifted.
        """
        seekers = [visit for visit in self.visits.values() if visit.evidence and not visit.founded]
        latest = _evidence(seekers)
        known = self._near(latest)
        matches = _matches(latest, [self._ended[each] for each in known], _NEW_OBJECT)
        found, moved = {row: known[column] for row, column in matches}, []
        for row, visit in enumerate(seekers):
            old_id, visit.founded = visit.sighting_id, row not in found
            visit.sighting_id = found.get(row) or next(self._ids)
            if visit.sighting_id != old_id:
                moved.append(visit)
                if old_id:
                    self.sightings[old_id] = Sighting(old_id, self._ended[old_id])
        return moved

    def _near(self, latest: Sequence[Evidence]) -> list[int]:
        """The ended sightings that could be close enough, which are few of a long flight's."""
        norths, easts, nns, _, ees = np.array([each.place for each in latest]).T
        south, north, west, east = (float(f(x)) for x in (norths, easts) for f in (np.min, np.max))
        variance = float((nns + ees).max())

        middle_north, middle_east = (south + north) / 2, (west + east) / 2
        reach_m = math.hypot(north - south, east - west) / 2 + math.sqrt(_WIDEST * variance)
        near = []
        for sighting_id, evidence in self._ended.items():
            n, e, nn, _, ee = evidence.place
            beyond_m = math.hypot(n - middle_north, e - middle_east) - reach_m
            if beyond_m * abs(beyond_m) < _WIDEST * (nn + ee):
                near.append(sighting_id)
        return near


def _evidence(visits: Sequence[Visit]) -> list[Evidence]:
    return [visit.evidence for visit in visits if visit.evidence]


def _matches(
    latest: Sequence[Evidence], known: Sequence[Evidence], unmatched_cost: float
) -> list[tuple[int, int]]:
    if not known:
        return []
    costs = _costs(latest, known)
    rows, columns = pairs(costs < _SAME_OBJECT)
    rows, columns = assign(rows, columns, costs[rows, columns], unmatched_cost)
    return list(zip(rows.tolist(), columns.tolist(), strict=True))


def _costs(latest: Sequence[Evidence], known: Sequence[Evidence]) -> Floats:
    """Infinite for two that were in view together, or were never taken for the same class."""
    new = Place(*np.array([each.place for each in latest]).T[:, :, None])
    old = Place(*np.array([each.place for each in known]).T[:, None, :])
    gaps_s = np.subtract.outer([each.first_s for each in latest], [each.last_s for each in known])

    variances = new.north_variance + new.east_variance, old.north_variance + old.east_variance
    alike = 2 * np.minimum(*variances) / np.add(*variances)
    turns_deg = np.subtract.outer([e.heading_deg for e in latest], [e.heading_deg for e in known])
    facing = np.cos(np.radians(turns_deg))
    lasting = np.exp(-np.maximum(gaps_s, 0) / _PASS_S)
    shared = alike * facing * np.where(facing > 0, _SHARED_ERROR * lasting, _MIRRORED_ERROR)

    names = {name for each in latest for name in each.votes}
    new_classes, old_classes = (
        np.array([[name in each.votes for name in names] for each in side])
        for side in (latest, known)
    )
    gone = np.array([each.moving for each in known]) & (gaps_s > MEMORY_S)
    possible = (gaps_s > 0) & (new_classes @ old_classes.T) & ~gone
    return np.where(possible, new.separation(old) / (1 - shared), np.inf)
