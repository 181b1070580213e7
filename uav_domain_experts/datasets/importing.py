"""Building a dataset from a label format."""

from pathlib import Path

from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.formats.common import LabelOptions
from uav_domain_experts.datasets.formats.hit_uav import read_hit_uav
from uav_domain_experts.datasets.store import DatasetWriter
from uav_domain_experts.messages.codecs import EncodedImage


def import_dataset(source: Path, destination: Path, *, progress: Progress = quietly) -> int:
    found = read_hit_uav(source, LabelOptions())
    with (
        staged(destination) as root,
        DatasetWriter(root, found.class_names, category_ids=found.category_ids) as writer,
    ):
        for entry in progress(found.entries, "Importing"):
            image = entry.image.read_bytes() if isinstance(entry.image, Path) else entry.image
            writer.add(entry.record, None if image is None else EncodedImage.from_bytes(image))
    return writer.added
