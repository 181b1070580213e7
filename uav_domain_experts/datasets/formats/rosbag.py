"""A dataset as a flight that can be replayed, and finding its frames in a bag again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import DatasetError, SettingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.messages.codecs import EncodedImage, encode_image
from uav_domain_experts.messages.stamps import NS_PER_S, stamp_ns
from uav_domain_experts.messages.types import typestore
from uav_domain_experts.sources import mavros_messages
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.mavros_messages import Firmware, Outgoing
from uav_domain_experts.telemetry.sun import is_night

FRAME_TOPIC = "/dataset/frame"
"""A header for each image, with its stamp, and with the frame's id and name as `frame_id`."""

_HEADER = "std_msgs/msg/Header"
_START_NS = 1000 * NS_PER_S
"""Plainly not a date, so that a frame whose time is unknown is not given one."""
_LONGEST_DELAY_NS = 50_000_000
_RANGES = {"utc_ns": (0, 2**31 * NS_PER_S), "width": (0, 2**32), "height": (0, 2**32)}
_UNCALIBRATED = Camera(0, 0, 0.0, 0.0, 0.0, 0.0)


def write_rosbag(
    dataset: Dataset,
    records: Sequence[Record],
    folder: Path,
    firmware: Firmware,
    rate_hz: float,
    progress: Progress,
) -> None:
    """Each frame's telemetry has the image's own stamp and arrives just before it.

    So nothing is interpolated, and the flight code gives every frame exactly its own state.
    """
    if not 0.01 <= rate_hz <= 1000:
        raise SettingError(f"the rate must be from 0.01 to 1000 frames a second, not {rate_hz:g}")
    period_ns = round(NS_PER_S / rate_hz)
    delay_ns = min(period_ns // 2, _LONGEST_DELAY_NS)
    flown = [(record, _state_to_send(record)) for record in records]
    # MAVROS cannot take back a time or a fix, so the frames that lack them go first.
    flown.sort(key=lambda pair: (pair[1].night is not None, pair[1].utc_ns is not None))
    calibrated = any(record.camera for record, _ in flown)
    with BagWriter(folder) as bag:
        for index, (record, state) in enumerate(progress(flown, "Writing the bag")):
            time_ns = _START_NS + index * period_ns
            camera = record.camera or (_UNCALIBRATED if calibrated else None)
            for message in (
                *mavros_messages.telemetry_messages(state, time_ns, firmware),
                _frame_message(record, time_ns),
                *mavros_messages.camera_messages(
                    _image(dataset, record), camera, time_ns, delay_ns
                ),
            ):
                bag.write(message.topic, message.type, message.arrival_ns, message.data)


class FrameFinder:
    """The dataset's record of an image in a bag, by the image's stamp.

    The bag may have been exported from the dataset, or the dataset recorded or imported from it.
    """

    def __init__(self, dataset: Dataset, bag: Bag) -> None:
        exported = FRAME_TOPIC in bag.topics
        self._records = (_by_frame_topic(dataset, bag) if exported else {}) or _by_stamp(
            dataset, bag
        )

    def find(self, image_stamp_ns: int | None) -> Record | None:
        return self._records.get(image_stamp_ns)


def _by_frame_topic(dataset: Dataset, bag: Bag) -> dict[int | None, Record]:
    records = {_tag(record): record for record in dataset.all_records}
    headers = (each.message for each in bag.messages([FRAME_TOPIC]))
    return {stamp_ns(h): records[h.frame_id] for h in headers if h.frame_id in records}


def _by_stamp(dataset: Dataset, bag: Bag) -> dict[int | None, Record]:
    """Simulated clocks repeat from flight to flight, so the one named like the bag is preferred."""
    path = bag.path.resolve()
    stamped = [record for record in dataset.all_records if record.stamp_ns is not None]
    own = [
        record for record in stamped if record.flight in (path.name, path.stem, path.parent.name)
    ]
    uses = Counter(record.stamp_ns for record in own or stamped)
    return {record.stamp_ns: record for record in own or stamped if uses[record.stamp_ns] == 1}


def _tag(record: Record) -> str:
    return f"{record.id}:{record.name}"


def _frame_message(record: Record, time_ns: int) -> Outgoing:
    types = typestore().types
    stamp = types["builtin_interfaces/msg/Time"](*divmod(time_ns, NS_PER_S))
    data = typestore().serialize_cdr(types[_HEADER](stamp, _tag(record)), _HEADER)
    return Outgoing(FRAME_TOPIC, _HEADER, time_ns, bytes(data))


def _state_to_send(record: Record) -> FlightState:
    """The light chooses an expert, so it wins over a time at which the sun says otherwise."""
    state = record.state
    _check_fits(record)
    latitude, longitude, utc_ns = state.latitude_deg, state.longitude_deg, state.utc_ns
    if latitude is not None and longitude is not None and utc_ns is not None:
        night = is_night(latitude, longitude, utc_ns)
        if state.night in (None, night):
            return replace(state, night=night)
        state = replace(state, utc_ns=None)
    return mavros_messages.with_stand_in_sun(state)


def _check_fits(record: Record) -> None:
    """A dataset holds any finite number, and a message does not."""
    values = asdict(record.state) | (asdict(record.camera) if record.camera else {})
    for name, value in values.items():
        low, high = _RANGES.get(name, (-1e9, 1e9))
        if isinstance(value, int | float) and not low <= value < high:
            raise DatasetError(f"{record.name}: a message cannot hold the {name} {value}")


def _image(dataset: Dataset, record: Record) -> EncodedImage:
    image = dataset.read_encoded(record)
    if image.format in ("jpeg", "png"):
        return image
    return encode_image(dataset.read_image(record), lossless=True)
