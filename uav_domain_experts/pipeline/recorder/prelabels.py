"""The detector node's boxes, matched to frames by their stamps."""

from typing import NamedTuple

from uav_domain_experts.datasets.labels import Labels
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.messages.results import read_detections
from uav_domain_experts.messages.stamps import time_ns
from uav_domain_experts.sources.bags import BagMessage

LABEL_INFO = "vision_msgs/msg/LabelInfo"

_PATIENCE_NS = 1_500_000_000
_MOST_HELD = 512
_UP_TO_STAMP_BYTES = 12


class Draft(NamedTuple):
    """Detections are only read for the few frames that the dataset takes."""

    message: BagMessage
    class_names: tuple[str, ...]

    def labels(self) -> Labels:
        return Labels.from_detections(read_detections(self.message.message, self.class_names))


class Prelabels:
    def __init__(self) -> None:
        self._class_names: tuple[str, ...] = ()
        self._drafts: dict[int, Draft] = {}
        self._matched_ns: int | None = None

    def add_label_info(self, message: BagMessage) -> None:
        names = {each.class_id: each.class_name for each in message.message.class_map}
        ids = range(max(names, default=-1) + 1)
        self._class_names = tuple(names.get(class_id, str(class_id)) for class_id in ids)

    def add_detections(self, message: BagMessage) -> None:
        stamp = deserialise(message.data[:_UP_TO_STAMP_BYTES], "builtin_interfaces/msg/Time")
        if self._class_names and time_ns(stamp):
            self._drafts.setdefault(time_ns(stamp), Draft(message, self._class_names))
            if len(self._drafts) > _MOST_HELD:
                del self._drafts[next(iter(self._drafts))]

    def is_running(self, now_ns: int) -> bool:
        """Whether the detector is at work on these frames, and so skipped one with no draft."""
        return self._matched_ns is not None and abs(now_ns - self._matched_ns) < _PATIENCE_NS

    def may_yet_come(self, stamp_ns: int, arrival_ns: int, now_ns: int) -> bool:
        latest_ns = next(reversed(self._drafts), 0)
        waiting = bool(self._class_names) and 0 <= now_ns - arrival_ns < _PATIENCE_NS
        return waiting and latest_ns < stamp_ns and stamp_ns not in self._drafts

    def pop(self, stamp_ns: int) -> Draft | None:
        if draft := self._drafts.pop(stamp_ns, None):
            self._matched_ns = draft.message.arrival_ns
        return draft
