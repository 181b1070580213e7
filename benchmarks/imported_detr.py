"""facebook/detr-resnet-50 as a bundle against transformers: the same boxes, and how fast.

Two bundles are checked: the one of `model fetch`, and the import of an export with free sizes and a
pixel mask. Boxes are compared with transformers on torch. For speed, transformers' image processor
is put round the same export on ONNX Runtime. Name any of `fetched`, `imported` and `speed` to run
only those. Exits with 1 if a box does not match.
"""

import os
import sys
from pathlib import Path

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")

import cv2
import onnxruntime as ort
import torch
from racing import MAX_SCORE_GAP, WORK, Agreement, Detect, colour_frames, race, visible
from transformers import AutoImageProcessor, AutoModelForObjectDetection
from transformers.models.detr.modeling_detr import DetrObjectDetectionOutput

from uav_domain_experts import Detector
from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.inference.importing.assemble import import_models
from uav_domain_experts.inference.preprocess import Placement
from uav_domain_experts.training.hub import fetch_model

NAME = "facebook/detr-resnet-50"
THRESHOLD = 0.5
PROCESSOR = AutoImageProcessor.from_pretrained(NAME)
MODEL = AutoModelForObjectDetection.from_pretrained(NAME).eval()


def exported() -> Path:
    """As Optimum lays an export out, with transformers' two files beside it."""
    path = WORK / "detr-export" / "model.onnx"
    if not path.exists():
        MODEL.config.save_pretrained(path.parent)
        PROCESSOR.save_pretrained(path.parent)
        torch.onnx.export(
            MODEL,
            (torch.zeros(1, 3, 96, 128), torch.ones(1, 96, 128, dtype=torch.int64)),
            path,
            input_names=["pixel_values", "pixel_mask"],
            output_names=["logits", "pred_boxes"],
            dynamic_axes={
                "pixel_values": {0: "batch", 2: "height", 3: "width"},
                "pixel_mask": {0: "batch", 1: "height", 2: "width"},
            },
            dynamo=False,
        )
    return path


def peer(ours: Detector, session: ort.InferenceSession | None = None) -> Detect:
    """transformers, at the input size that the bundle gives each frame."""

    @torch.no_grad()
    def detect(frame: Image) -> Detections:
        width, height = Placement.of(frame.shape, ours.bundle.manifest.image).input_size
        rgb = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        inputs = PROCESSOR(rgb, size={"width": width, "height": height}, return_tensors="pt")
        if session:
            arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
            logits, boxes = map(torch.from_numpy, session.run(["logits", "pred_boxes"], arrays))
            outputs = DetrObjectDetectionOutput(logits=logits, pred_boxes=boxes)
        else:
            outputs = MODEL(**inputs)
        (found,) = PROCESSOR.post_process_object_detection(outputs, ours.threshold, [rgb.shape[:2]])
        return visible(*(found[key].numpy() for key in ("boxes", "scores", "labels")), frame)

    return detect


def bundle(case: str) -> Path:
    path = WORK / f"detr-{case}"
    if not path.exists():
        if case == "fetched":
            fetch_model(NAME, path)
        else:
            import_models([exported()], path)
    return path


def compare(case: str, frames: list[Image]) -> int:
    wanted: list[Detections] = []
    unmatched = 0
    for backend in ("openvino", "onnxruntime"):
        ours = Detector.load(bundle(case), backend=backend, threshold=THRESHOLD - MAX_SCORE_GAP)
        wanted = wanted or list(map(peer(ours), frames))
        result = Agreement()
        for frame, theirs in zip(frames, wanted, strict=True):
            result.add(ours.detect(frame), theirs, THRESHOLD)
        unmatched += result.unmatched
        print(f"{case:<10}{backend:<13}{result}", flush=True)
    return unmatched


def main() -> int:
    frames, unmatched = colour_frames()[::4], 0
    for case in sys.argv[1:] or ("fetched", "imported", "speed"):
        if case != "speed":
            unmatched += compare(case, frames)
            continue
        ours = Detector.load(bundle("imported"), backend="onnxruntime")
        times = race([ours.detect, peer(ours, ort.InferenceSession(exported()))], frames[:2])
        print("On onnxruntime: {:.0f} ms against {:.0f} ms".format(*times))
    return int(unmatched > 0)


if __name__ == "__main__":
    sys.exit(main())
