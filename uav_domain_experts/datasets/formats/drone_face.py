"""DroneFace: photos with the camera's height and distance in their names, and no boxes."""

import math
import re
from dataclasses import replace
from pathlib import Path

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.flight import Provenance
from uav_domain_experts.datasets.formats.common import Entry, LabelledSet, files_under
from uav_domain_experts.datasets.formats.labelme import read_labelme
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.sources.walking import PHOTO_SUFFIXES, last_part

NAME = re.compile(r"([a-k]{1,3})_gp_([0345])_eo_([0-2]\d|30)\.\w+", re.IGNORECASE)
"""Of a whole photo: the subjects, the height's code and the distance's. The rest are portraits."""

_HEIGHTS_M = {"0": 1.5, "3": 3.0, "4": 4.0, "5": 5.0}
_FACE_HEIGHT_M = 1.5
_FURTHEST_M, _STEP_M = 17.0, 0.5


def has_drone_face_names(source: Path) -> bool:
    return source.is_dir() and any(NAME.fullmatch(p.name) for p in source.rglob("*_gp_?_eo_*"))


def read_drone_face(source: Path, images: Path | None = None) -> LabelledSet:
    """Boxes come from labelme files, where there are any. The same people are one flight."""
    drawn = read_labelme(source, images) if files_under(source, ".json") else LabelledSet((), ())
    entries = {entry.record.name: entry for entry in drawn.entries}
    for path in files_under(images or source, *PHOTO_SUFFIXES):
        entries.setdefault(path.name, Entry(Record(name=path.name), path))
    whole = [
        replace(entry, record=_described(entry.record, parts))
        for name, entry in entries.items()
        if (parts := NAME.fullmatch(name))
    ]
    if not whole:
        raise DatasetError(f"{source} has no DroneFace photo, named like ab_gp_3_eo_12.jpg")
    notes = list(drawn.notes)
    if others := len(entries) - len(whole):
        notes.append(f"{others} images are not named as whole photos, and are left out")
    return LabelledSet(drawn.class_names or ("face",), whole, notes=notes)


def with_poses(record: Record) -> Record | None:
    """Every face with its distance over the ground, and its pitch as Drone LAMS reckons it.

    The subjects look straight ahead, so a face pitches down by the angle up to the camera. `None`
    for a frame with another kind of name.
    """
    if not (parts := NAME.fullmatch(last_part(record.name))):
        return None
    if not record.labels:
        return record
    distance_m = _FURTHEST_M - int(parts[3]) * _STEP_M
    pitch_deg = math.degrees(math.atan2(_FACE_HEIGHT_M - _HEIGHTS_M[parts[2]], distance_m))
    pose = {"distance_m": distance_m, "pitch_deg": round(pitch_deg, 2), "yaw_deg": 0.0}
    columns = {name: (value,) * len(record.labels) for name, value in pose.items()}
    attributes = {**record.labels.attributes, **columns}
    return replace(record, labels=replace(record.labels, attributes=attributes))


def _described(record: Record, parts: re.Match[str]) -> Record:
    return replace(
        with_poses(record) or record,
        flight=parts[1].lower(),
        state=replace(record.state, altitude_m=_HEIGHTS_M[parts[2]], altitude_reference="ground"),
        provenance={**record.provenance, "altitude_m": Provenance("file name")},
    )
