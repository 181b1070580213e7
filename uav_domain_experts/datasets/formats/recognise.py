"""Telling which label format a file or folder is in."""

import re
from collections.abc import Callable
from pathlib import Path

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.datasets.folder import is_dataset
from uav_domain_experts.datasets.formats import drone_face, hit_uav, uavdt, wider_face, yolo
from uav_domain_experts.datasets.formats.coco import read_coco
from uav_domain_experts.datasets.formats.common import LabelledSet, files_under
from uav_domain_experts.datasets.formats.cvat import read_cvat
from uav_domain_experts.datasets.formats.labelme import read_labelme
from uav_domain_experts.datasets.formats.names import ImportFormat
from uav_domain_experts.datasets.formats.people_on_grass import find_meta, read_people_on_grass
from uav_domain_experts.datasets.formats.sea_drones_see import read_sea_drones_see
from uav_domain_experts.datasets.formats.visdrone import read_visdrone
from uav_domain_experts.datasets.schema import MANIFEST_FILE

READERS: dict[ImportFormat, Callable[[Path, Path | None], LabelledSet]] = {
    "hit-uav": hit_uav.read_hit_uav,
    "peopleongrass": read_people_on_grass,
    "seadronessee": read_sea_drones_see,
    "visdrone": read_visdrone,
    "uavdt": uavdt.read_uavdt,
    "wider-face": wider_face.read_wider_face,
    "droneface": drone_face.read_drone_face,
    "coco": read_coco,
    "yolo": yolo.read_yolo,
    "labelme": read_labelme,
    "cvat": read_cvat,
}

LABEL_SUFFIXES = (".json", ".txt", ".xml", ".yaml", ".yml")

_FILES_PER_FOLDER = 20
_ROWS_PER_FILE = 10
_SAMPLE_BYTES = 2**22
_WHOLE = r"-?\d+(\.0+|\.\d+e\+\d+)?"
_VISDRONE_ROW = re.compile(rf"\s*({_WHOLE}[\s,;]+){{7}}{_WHOLE}[\s,;]*")
_FRACTION = re.compile(r"\s0?[.,]\d*[1-9]|\de-\d")


def recognise(source: Path) -> ImportFormat | None:
    """`None` where there are no labels that we know. Two formats at once are refused."""
    if (source / "normal_json").is_dir():
        return "hit-uav"
    if source.suffix.lower() == ".zip":
        return "cvat"
    evidence: dict[ImportFormat, Path] = {}
    sampled: dict[tuple[Path, str], int] = {}
    for path in files_under(source, *LABEL_SUFFIXES):
        if path.name == MANIFEST_FILE and is_dataset(path.parent):
            raise DatasetError(f"{source} holds the dataset {path.parent}: name that, or its bag")
        kind = path.parent, path.suffix
        sampled[kind] = sampled.get(kind, 0) + 1
        is_telling = sampled[kind] <= _FILES_PER_FOLDER or not evidence
        if is_telling and (found := _format_of(path)):
            evidence.setdefault(found, path)
    if "uavdt" in evidence:
        return "uavdt"
    if len(evidence) > 1:
        both = " and ".join(f"{name} ({path})" for name, path in evidence.items())
        raise DatasetError(f"{source} looks like {both}: choose with --format")
    found = next(iter(evidence), None)
    if found in (None, "labelme") and drone_face.has_drone_face_names(source):
        return "droneface"
    meta = find_meta(source) if found == "coco" else None
    is_flight_log = meta and re.search("height.?above.?takeoff", _sample(meta))
    return "peopleongrass" if is_flight_log else found


def _format_of(path: Path) -> ImportFormat | None:
    suffix, text = path.suffix.lower(), _sample(path)
    if suffix == ".json":
        return _json_format(text)
    if suffix == ".xml":
        return "cvat" if "<annotations>" in text else None
    if suffix != ".txt":
        return "yolo" if re.search(r"^names\s*:", text, re.MULTILINE) else None
    if path.name.replace(" ", "").lower().endswith(uavdt.OBJECTS_ENDING):
        return "uavdt"
    if path.name.lower().endswith(wider_face.LIST_ENDING):
        return "wider-face"
    rows = text.replace('"', "").strip().splitlines()[:_ROWS_PER_FILE]
    if any(yolo.ROW.fullmatch(row) and _FRACTION.search(row) for row in rows):
        return "yolo"
    return "visdrone" if any(map(_VISDRONE_ROW.fullmatch, rows)) else None


def _json_format(text: str) -> ImportFormat | None:
    def has(*keys: str) -> bool:
        return any(re.search(rf'"{key}\s*"\s*:', text) for key in keys)

    if has("shapes"):
        return "labelme"
    if not has("images", "annotations?"):
        return None
    if has("altitude_m", "flight"):
        return "coco"
    if has("drone", "gimbal_pitch", r"height_above_takeoff\(meter\)"):
        return "seadronessee"
    return "hit-uav" if re.search(f'"{hit_uav.NAME.pattern}"', text) else "coco"


def _sample(path: Path) -> str:
    """Both ends, in lower case: COCO's lists come in any order, and may be long."""
    with path.open("rb") as file:
        data = file.read(_SAMPLE_BYTES)
        file.seek(max(file.tell(), path.stat().st_size - _SAMPLE_BYTES))
        return (data + file.read()).decode("utf-8-sig", "replace").lower()
