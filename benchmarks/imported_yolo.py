"""Imported Ultralytics exports against Ultralytics' own `predict()`: the same boxes, and how fast.

Both sides run the same export on the same runtime, on real colour frames. Name cases to run only
those. Exits with 1 if a box does not match.
"""

import sys
import tempfile
from pathlib import Path

from racing import MAX_SCORE_GAP, agreement, colour_frames, race
from yolo_peer import TRAINED, exported, for_openvino, peer

from uav_domain_experts import Detector
from uav_domain_experts.inference.importing.assemble import import_models

WIDE = {"imgsz": (384, 640)}
CASES = {
    "yolo26n-raw": (TRAINED, {}),
    "yolo26n-end-to-end": (TRAINED, {"nms": False}),
    "yolo26n-nms": (TRAINED, {"nms": True, "conf": 0.05}),
    "yolo26n-dynamic": (TRAINED, {"dynamic": True}),
    "yolo26n-640x384": (TRAINED, WIDE),
    "yolo11n-raw": ("yolo11n", WIDE),
    "yolo11n-nms": ("yolo11n", WIDE | {"nms": True, "conf": 0.2}),
    "yolov8n-raw": ("yolov8n", WIDE),
    "yolov8n-nms": ("yolov8n", WIDE | {"nms": True, "conf": 0.2}),
    "yolov5nu-raw": ("yolov5n", WIDE),
    "yolov5nu-nms": ("yolov5n", WIDE | {"nms": True, "conf": 0.2}),
}


def main() -> int:
    frames, unmatched = colour_frames(), 0
    for name in sys.argv[1:] or CASES:
        architecture, options = CASES[name]
        path = exported(architecture, name, **options)
        # The trained weights know thermal frames, and are unsure of colour ones.
        threshold = 0.1 if architecture == TRAINED else 0.25
        with tempfile.TemporaryDirectory() as folder:
            bundle = import_models([path], Path(folder) / name).bundle
            for backend in ("onnxruntime", "openvino"):
                ours = Detector(bundle, backend=backend, threshold=threshold - MAX_SCORE_GAP).detect
                theirs = peer(path, threshold - MAX_SCORE_GAP)
                result = agreement(ours, theirs, frames, threshold)
                unmatched += result.unmatched
                line = f"{name:<20}{backend:<13}{result}"
                if architecture == TRAINED:
                    if backend == "openvino":
                        theirs = peer(for_openvino(path), threshold - MAX_SCORE_GAP)
                    line += "; {:.1f} ms against {:.1f} ms".format(*race([ours, theirs], frames))
                print(line, flush=True)
    return int(unmatched > 0)


if __name__ == "__main__":
    sys.exit(main())
