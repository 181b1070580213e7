"""Which frames of a flight are worth labelling."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

from uav_domain_experts.core.domains import grid
from uav_domain_experts.core.pixels import Image, is_flat
from uav_domain_experts.datasets.binning import DEFAULT_AXES
from uav_domain_experts.datasets.hashes import MAX_DISTANCE, HashIndex, distance, phash
from uav_domain_experts.datasets.likeness import same_picture, same_view
from uav_domain_experts.datasets.records import Record
from uav_domain_experts.pipeline.recorder.settings import RecorderSettings

_BANDS = [band for axis in DEFAULT_AXES for band in grid([axis])]
_SLOWER_WHEN_FULL = 3
_SAME_ZOOM = 1.1
_MOST_TWINS = 32


class Selector:
    """`existing` are the dataset's frames from earlier flights, which say what is still thin."""

    def __init__(self, settings: RecorderSettings, existing: Iterable[Record] = ()) -> None:
        self._settings = settings
        self._counts = Counter(map(_domain, existing))
        self._kept: list[Record] = []
        self._hashes = HashIndex()
        self._latest: tuple[Image, int] | None = None
        self._looked_ns: int | None = None
        self._kept_ns = 0

    def take(self, record: Record, arrival_ns: int, read_image: Callable[[], Image]) -> bool:
        """Decide on a frame, and remember it if it is taken. Most are never decoded."""
        if _within(self._looked_ns, arrival_ns, self._interval_s(record)):
            return False
        recent = _within(self._kept_ns, arrival_ns, self._settings.same_view_interval_s)
        if recent and self._kept and _is_placed(record) and _same_view(record, self._kept[-1]):
            return False
        image = read_image()
        self._looked_ns = arrival_ns
        if is_flat(image):
            return False
        image_hash = phash(image)
        twins = (self._kept[place] for place in islice(self._hashes.near(image_hash), _MOST_TWINS))
        if recent and any(_same_view(record, twin) for twin in twins):
            return False
        if self._repeats_latest(image, image_hash):
            return False
        self._hashes.add(image_hash, len(self._kept))
        self._kept.append(Record(state=record.state, camera=record.camera))
        self._counts[_domain(record)] += 1
        self._latest, self._kept_ns = (image, image_hash), arrival_ns
        return True

    def _interval_s(self, record: Record) -> float:
        enough = max(self._settings.thin_below_frames, max(self._counts.values(), default=0) / 2)
        thin = self._counts[_domain(record)] < enough
        return (1 if thin else _SLOWER_WHEN_FULL) / self._settings.dataset_rate_hz

    def _repeats_latest(self, image: Image, image_hash: int) -> bool:
        """A hash cannot see a small person, so only the pixels can rule a frame out for good."""
        if self._latest is None or distance(image_hash, self._latest[1]) > MAX_DISTANCE:
            return False
        return same_picture(image, self._latest[0])


def _domain(record: Record) -> tuple[bool, ...]:
    """Frames with an unknown axis make domains of their own."""
    return tuple(record.lies_in(band) for band in _BANDS)


def _within(since_ns: int | None, now_ns: int, interval_s: float) -> bool:
    return since_ns is not None and 0 <= now_ns - since_ns < interval_s * 1e9


def _is_placed(record: Record) -> bool:
    """Whether telemetry alone can tell that the view has not changed."""
    state = record.state
    return None not in (state.latitude_deg, state.altitude_m, state.pitch_deg, state.heading_deg)


def _same_view(first: Record, second: Record) -> bool:
    zoom = first.focal_px / second.focal_px if first.focal_px and second.focal_px else 1.0
    return 1 / _SAME_ZOOM < zoom < _SAME_ZOOM and same_view(first.state, second.state)
