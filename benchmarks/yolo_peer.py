"""Ultralytics' models, made and exported by Ultralytics itself, for the benchmarks to race.

Ultralytics is AGPL and no dependency of this package. Install it in an environment of its own.
Exports are kept in `WORK` between runs.
"""

import os
import shutil
from pathlib import Path

os.environ.update(
    YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", ORT_DISABLE_TELEMETRY="1"
)

import onnx
import safetensors.torch
import torch
import yaml
from racing import SHARED, WORK, Detect, colour_frames, visible
from ultralytics import YOLO
from ultralytics.data.augment import LetterBox
from ultralytics.nn.tasks import DetectionModel

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.pixels import Image

# Ultralytics imports OpenVINO whole. Loaded first like this, it has no converter to report usage.
from uav_domain_experts.inference.backends.openvino import ov

CLASS_NAMES = ("person", "car", "bicycle", "other_vehicle")
TRAINED = "yolo26n"


def checkpoint(architecture: str) -> Path:
    """YOLO26n trained on HIT-UAV, or another architecture with random weights."""
    path = WORK / f"{architecture}.pt"
    if not path.exists():
        torch.manual_seed(0)
        model = DetectionModel(f"{architecture}.yaml", nc=len(CLASS_NAMES), verbose=False)
        model.names = dict(enumerate(CLASS_NAMES))
        if architecture == TRAINED:
            weights = SHARED / "prototype" / "peer-yolo26n.safetensors"
            model.load_state_dict(safetensors.torch.load_file(weights))
        else:
            _enliven(model)
        WORK.mkdir(parents=True, exist_ok=True)
        torch.save({"model": model.half().eval(), "train_args": {"task": "detect"}}, path)
    return path


@torch.no_grad()
def calibrate(model: torch.nn.Module) -> torch.Tensor:
    """Make random weights answer to the picture, by taking batch statistics. Returns the batch."""
    frames = [LetterBox((384, 640))(image=frame)[..., ::-1].copy() for frame in colour_frames()]
    batch = torch.stack([torch.from_numpy(frame) for frame in frames]).permute(0, 3, 1, 2) / 255
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    model.train()(batch)
    return batch


@torch.no_grad()
def _enliven(model: DetectionModel) -> None:
    """Make a model with random weights give some tens of boxes a frame."""
    batch = calibrate(model)
    scorers = [branch[-1] for branch in model.model[-1].cv3]
    for scorer in scorers:
        scorer.bias.zero_()
        scorer.weight /= 2
    best = model.eval()(batch)[0][:, 4:].amax(1).topk(60).values[:, -1].max()
    for scorer in scorers:
        scorer.bias += torch.tensor(0.25).logit() - best.logit()


def exported(architecture: str, name: str, **options: object) -> Path:
    """The ONNX file that `YOLO.export` writes with these options."""
    path = WORK / f"{name}.onnx"
    if not path.exists():
        shutil.move(YOLO(checkpoint(architecture)).export(format="onnx", **options), path)
    return path


def for_openvino(export: Path) -> Path:
    """An ONNX export as the folder that makes Ultralytics run it on OpenVINO."""
    folder = export.with_name(f"{export.stem}_openvino_model")
    if not folder.exists():
        ov.save_model(ov.Core().read_model(export), folder / "model.xml", compress_to_fp16=False)
        notes = {note.key: note.value for note in onnx.load(export).metadata_props}
        (folder / "metadata.yaml").write_text(yaml.safe_dump(notes))
    return folder


def peer(path: Path, threshold: float) -> Detect:
    """`predict()` on an export."""
    model = YOLO(path, task="detect")

    def detect(frame: Image) -> Detections:
        rows = model.predict(frame, conf=threshold, max_det=500, verbose=False)[0].boxes.data
        return visible(rows[:, :4].numpy(), rows[:, 4].numpy(), rows[:, 5].numpy(), frame)

    return detect
