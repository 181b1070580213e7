"""What the writers of label formats share."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.pixels import to_uint8
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.datasets.labels import Attribute, Labels
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.datasets.writer import safe_name
from uav_domain_experts.messages.codecs import encode_image


def own_stem(record: Record) -> str:
    return safe_name(PurePosixPath(record.name).stem)


def unique_stem(record: Record) -> str:
    """No other frame has it, and hardly any frame of another dataset."""
    return f"{safe_name(record.flight)}-{record.id:06d}"


def suffix_of(record: Record) -> str:
    """The suffix of the frame's name, unless the stored image is of another kind."""
    own, stored = PurePosixPath(record.name).suffix, PurePosixPath(record.image or "").suffix
    spellings = {".jpg": (".jpg", ".jpeg"), ".tiff": (".tif", ".tiff")}.get(stored, (stored,))
    if own.lower() in spellings or (not stored and own[1:].isalnum()):
        return own
    return stored or ".jpg"


def file_names(records: Sequence[Record]) -> dict[Record, str]:
    """Each frame's own name where no other in one folder would share it, suffix and case aside."""
    uses = Counter(own_stem(record).casefold() for record in records)
    uses.update({unique_stem(r).casefold() for r in records if own_stem(r) != unique_stem(r)})
    return {
        r: (own_stem(r) if uses[own_stem(r).casefold()] == 1 else unique_stem(r)) + suffix_of(r)
        for r in records
    }


def copy_images(
    dataset: Dataset, paths: Mapping[Record, Path], progress: Progress, *, in_8_bits: bool = False
) -> None:
    """Copies, not links, so that no other tool can change an original.

    `in_8_bits` stretches 16-bit images as the detector does, for tools that would show them black.
    """
    present = [record for record in paths if record.image is not None]
    for record in progress(present, "Copying images"):
        encoded = dataset.read_encoded(record)
        may_be_deep = in_8_bits and encoded.format in ("png", "tiff")
        if may_be_deep and (image := dataset.read_image(record)).dtype != np.uint8:
            encoded = encode_image(to_uint8(image), lossless=True)
        paths[record].parent.mkdir(parents=True, exist_ok=True)
        paths[record].write_bytes(encoded.data)


def size_of(record: Record) -> tuple[int, int]:
    if record.width is None or record.height is None:
        raise DatasetError(
            f"this format needs the size of {record.name}, which was imported without its image: "
            "import it again with the images, or with --image-size"
        )
    return record.width, record.height


def attributes_of(labels: Labels, row: int) -> dict[str, Attribute]:
    return {name: each[row] for name, each in labels.attributes.items() if each[row] is not None}


def write_json(path: Path, content: object, indent: int | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=indent, allow_nan=False) + "\n", encoding="utf-8")
