"""A simulated mission's truth, as the labelled records that scoring and training take."""

from pathlib import Path

import numpy as np

from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.labels import NO_IDENTITY
from uav_domain_experts.datasets.store import ALL_CLASSES, DatasetWriter, Labels, Record, Split
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.sources.simulator import Mission


def mission_record(mission: Mission, index: int, split: Split | None = None) -> Record:
    """Objects that the picture's edge cuts by more than half are ignore regions."""
    objects = mission.objects(index)
    slivers = len(objects.slivers)
    return Record(
        id=index + 1,
        name=f"{mission.name}-{index:04d}",
        width=mission.camera.width,
        height=mission.camera.height,
        flight=mission.name,
        split=split,
        stamp_ns=mission.stamp_ns(index),
        state=mission.state(index),
        camera=mission.camera,
        labels=Labels.of(
            np.vstack([objects.xyxy, objects.slivers]).round(2),
            np.append(objects.class_ids, np.full(slivers, ALL_CLASSES)),
            identities=np.append(objects.identities, np.full(slivers, NO_IDENTITY)),
        ),
    )


def write_mission_dataset(
    mission: Mission, path: Path, split: Split | None = None, progress: Progress = quietly
) -> None:
    """Make a dataset of the mission's frames and labels, or add them to the one at `path`."""
    with DatasetWriter(path, mission.class_names, all_or_nothing=True) as writer:
        for index in progress(range(len(mission)), "Simulating", len(mission)):
            writer.add(mission_record(mission, index, split), encode_image(mission.image(index)))
