"""A dataset: a folder of frames with their flight states and labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from uav_domain_experts.core.errors import DatasetError, ImageError
from uav_domain_experts.core.files import is_inside, read_limited, replace_durably, sync_folder
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.core.pixels import MAX_IMAGE_BYTES, Image
from uav_domain_experts.datasets import folder, schema
from uav_domain_experts.datasets.folder import is_dataset
from uav_domain_experts.datasets.labels import ALL_CLASSES, Labels
from uav_domain_experts.datasets.records import SPLITS, Record, ScoringProtocol, Split
from uav_domain_experts.datasets.writer import DatasetWriter
from uav_domain_experts.messages.codecs import EncodedImage

__all__ = [
    "ALL_CLASSES",
    "Dataset",
    "DatasetWriter",
    "Labels",
    "Record",
    "ScoringProtocol",
    "Split",
    "is_dataset",
]


class Dataset:
    """`records` are the frames in use. `all_records` also has those set aside as duplicates.

    `category_ids[i]` is the id that class `i` has in the source's COCO files and in exports.
    """

    def __init__(self, root: Path, manifest: schema.Manifest, by_id: Mapping[int, Record]) -> None:
        self.root = root
        self.class_names: tuple[str, ...] = manifest.class_names
        self.category_ids: tuple[int, ...] = manifest.category_ids
        self.protocol: ScoringProtocol = manifest.protocol
        self.by_id = by_id
        self.all_records: Sequence[Record] = list(by_id.values())
        self.records: Sequence[Record] = [r for r in self.all_records if r.duplicate_of is None]

    @classmethod
    def open(cls, path: str | Path) -> "Dataset":
        root = Path(path)
        manifest = folder.read_manifest(root)
        with folder.collector_paused():
            by_id = {record.id: record for record in folder.read_history(root, manifest)}
        return cls(root, manifest, by_id)

    def history(self) -> Iterator[Record]:
        """Every version that each frame has had, the oldest first."""
        return folder.read_history(self.root, folder.read_manifest(self.root))

    def in_split(self, split: str | None) -> Sequence[Record]:
        """The frames of one split, or all of them for `None`. Never empty."""
        if split is None:
            if not self.records:
                raise DatasetError(f"{self.root} has no frames")
            return self.records
        if not (records := [record for record in self.records if record.split == split.lower()]):
            present = {record.split for record in self.records}
            names = ", ".join(name for name in SPLITS if name in present)
            advice = f"it has {names}" if names else "make splits with `uav-experts dataset split`"
            raise DatasetError(f"{self.root} has no frames in the split {split!r}: {advice}")
        return records

    def image_path(self, record: Record) -> Path:
        if record.image is None:
            raise DatasetError(f"{record.name} was imported into {self.root} without its image")
        if not is_inside(self.root, record.image):
            raise DatasetError(f"the image {record.image!r} lies outside {self.root}")
        return self.root / record.image

    def read_encoded(self, record: Record) -> EncodedImage:
        """The image file, as the camera or the source wrote it."""
        path = self.image_path(record)
        try:
            return EncodedImage.from_bytes(read_limited(path, MAX_IMAGE_BYTES))
        except ImageError as error:
            raise DatasetError(f"{path} is damaged: {error}") from None
        except OSError as error:
            raise DatasetError(f"cannot read {path}: {error.strerror}") from None

    def read_image(self, record: Record) -> Image:
        try:
            return self.read_encoded(record).decode()
        except ImageError as error:
            raise DatasetError(f"{self.image_path(record)} is damaged: {error}") from None

    def read_frame(self, record: Record) -> Frame:
        """The frame as a model is to see it, with its coarse labels as numbers."""
        state = record.typical_state
        camera = record.camera if record.focal_px_for(state) else None
        return Frame(self.read_image(record), record.stamp_ns, state, camera, record.provenance)

    def edit(
        self, action: str, changed: Iterable[Record], class_names: Sequence[str] = ()
    ) -> "Dataset":
        """Save new splits, labels or duplicate marks as one file, and return the result.

        Nothing is overwritten, so deleting that file undoes the edit. `class_names` is the class
        list that the new labels use, which must begin with the present one.
        """
        with folder.lock(self.root):
            found = folder.read_manifest(self.root)
            known = found.class_names
            names = tuple(class_names) or known
            if names[: len(known)] != known:
                raise DatasetError(f"the classes of {self.root} changed meanwhile: try again")
            manifest = found.with_classes(names, tuple(range(1, len(names) + 1)))
            by_id = dict(self.by_id)
            try:
                lines = [schema.format_edit(by_id[record.id], record) for record in changed]
                for line in filter(None, lines):
                    schema.apply_edit(line, by_id, len(names))
            except ValueError as error:
                raise DatasetError(f"cannot edit {self.root}: {schema.explain(error)}") from None
            if manifest != found:
                folder.write_manifest(self.root, manifest)
            if any(lines):
                earlier = folder.edit_files(self.root)
                number = int(earlier[-1].name[:5]) + 1 if earlier else 1
                path = self.root / schema.EDITS_FOLDER / f"{number:05d}-{action}.jsonl"
                replace_durably(path, b"".join(lines))
                sync_folder(self.root)
        return Dataset(self.root, manifest, by_id)
