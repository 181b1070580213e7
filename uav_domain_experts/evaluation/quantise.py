"""Adding int8 graphs to a bundle, calibrated on a dataset's frames and checked on others."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from uav_domain_experts.core.cores import usable_cores
from uav_domain_experts.core.errors import DatasetError, ModelError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.pixels import to_uint8
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.labels import Labels
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.evaluation.metrics import score
from uav_domain_experts.inference import preprocess
from uav_domain_experts.inference.backends.base import Tensors, blaming
from uav_domain_experts.inference.backends.choice import open_backend
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.inference.quantising.graphs import quantised_graphs
from uav_domain_experts.inference.reference import write_with_reference

log = logging.getLogger(__name__)

_FRAMES = 48
_BLIND_EVERY = 6
_LEAST_AGREEMENT = 95.0
_THRESHOLD_SLACK = 0.8
"""A box that only just passed in float32 may score a little less."""


def quantise(
    bundle: Bundle, dataset: Dataset, destination: Path, progress: Progress = quietly
) -> Bundle:
    """Write `bundle` again with int8 graphs, unless they find other things than it does.

    The frames need no labels. They come evenly from every light, altitude and pitch.
    """
    backend, _ = open_backend("auto", None)
    exact = Detector(bundle, precision="float32", scaling="whole", backend=backend)
    calibration, trial = _spread(dataset)
    samples = [
        _sample(exact, dataset, record, blind=index % _BLIND_EVERY == _BLIND_EVERY - 1)
        for index, record in enumerate(calibration)
    ]
    with staged(destination) as path:
        with blaming("onnxruntime", f"quantise {bundle.path}"):
            graphs = quantised_graphs(bundle, samples, usable_cores(), progress)
        names = {file: f"int8/{file}" for file in graphs}
        files = {name: bundle.read(name) for name in _without_int8(bundle)}
        files |= {names[file]: content for file, content in graphs.items()}
        manifest = bundle.manifest.model_copy(update={"int8": names})
        made = write_with_reference(path, manifest, files)
        quick = Detector(made, precision="int8", scaling="whole", backend=backend)
        agreement = _agreement(exact, quick, dataset, progress(trial, "Comparing"))
        if agreement < _LEAST_AGREEMENT:
            raise ModelError(
                f"{bundle.manifest.name!r} does not survive int8: against its own boxes in float32 "
                f"it scores {agreement:.1f} AP50, and needs {_LEAST_AGREEMENT:.0f}. Keep float32"
            )
    log.info("Against its own boxes in float32, the int8 model scores %.1f AP50", agreement)
    return Bundle.open(destination)


def _without_int8(bundle: Bundle) -> list[str]:
    return bundle.manifest.model_copy(update={"int8": {}}).files


def _spread(dataset: Dataset) -> tuple[list[Record], list[Record]]:
    """Frames to calibrate on, and frames to try. None is of a split that results are quoted on."""
    records = [r for r in dataset.records if r.image and r.split in (None, "train")]
    if len(records) < 2:
        raise DatasetError(f"{dataset.root} needs two or more frames outside val and test")

    def domain(record: Record) -> tuple[bool, float, float]:
        state = record.typical_state
        return bool(state.night), state.altitude_m or 0, state.pitch_deg or 0

    records.sort(key=domain)
    rows = np.linspace(0, len(records) - 1, min(2 * _FRAMES, len(records))).round().astype(int)
    return [records[row] for row in rows[::2]], [records[row] for row in rows[1::2]]


def _sample(detector: Detector, dataset: Dataset, record: Record, blind: bool) -> Tensors:
    manifest, image = detector.bundle.manifest, to_uint8(dataset.read_image(record))
    state = FlightState() if blind else record.typical_state
    view = detector.view(image.shape, state, record.focal_px_for(state))
    planes = preprocess.fit(
        image, preprocess.Placement.of(image.shape, manifest.image), manifest.image
    )
    return preprocess.input_tensors(manifest, planes, preprocess.flight_tensor(view))


def _agreement(
    exact: Detector, quick: Detector, dataset: Dataset, records: Iterable[Record]
) -> float:
    """The AP50 of `quick`, with what `exact` finds as the labels."""
    labelled, found = [], []
    quick.threshold *= _THRESHOLD_SLACK
    for record in records:
        image, state = dataset.read_image(record), record.typical_state
        focal_px = record.focal_px_for(state)
        wanted = exact.detect(image, state, focal_px=focal_px)
        labelled.append(replace(record, labels=Labels.of(wanted.xyxy, wanted.class_ids)))
        found.append(quick.detect(image, state, focal_px=focal_px))
    if (ap50 := score(labelled, found, exact.class_names).ap50) is None:
        raise ModelError(
            f"{exact.bundle.manifest.name!r} finds nothing in the frames of {dataset.root}, so "
            "they cannot calibrate it: choose a dataset of the kind that it is to fly over"
        )
    return ap50
