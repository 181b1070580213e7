"""An export of YOLOv5's own repository against that repository's code: the same boxes?

Give the folder of a checkout of github.com/ultralytics/yolov5 (AGPL). The weights are random.
"""

import sys
import tempfile
from pathlib import Path

import yolo_peer  # Sets Ultralytics offline, so it comes first.

# isort: split
import torch
from racing import MAX_SCORE_GAP, agreement, colour_frames, race, visible

from uav_domain_experts import Detector
from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.inference.importing.assemble import import_models

THRESHOLD = 0.25


def main(checkout: Path, folder: Path) -> int:
    sys.path.insert(0, str(checkout))
    from export import run as export
    from models.common import DetectMultiBackend
    from models.yolo import DetectionModel
    from utils.augmentations import letterbox
    from utils.general import non_max_suppression, scale_boxes

    def prepared(frame: Image) -> torch.Tensor:
        planes = letterbox(frame, 640, auto=False)[0].transpose(2, 0, 1)[::-1].copy()
        return torch.from_numpy(planes)[None] / 255

    frames = colour_frames()[::2]
    torch.manual_seed(0)
    model = DetectionModel(str(checkout / "models" / "yolov5n.yaml"), nc=4)
    model.names = dict(enumerate(yolo_peer.CLASS_NAMES))
    with torch.no_grad():
        yolo_peer.calibrate(model)
        for scorer in model.model[-1].m:
            scorer.bias.zero_()
        rows = [model.eval()(prepared(frame))[0][0] for frame in frames]
        objectness = max(own[:, 4].topk(100).values[-1] for own in rows)
        for scorer in model.model[-1].m:
            scorer.bias.view(3, -1)[:, 4] -= objectness.logit()
    torch.save({"model": model}, folder / "yolov5n.pt")
    export(weights=folder / "yolov5n.pt", include=("onnx",), opset=17)
    session = DetectMultiBackend(folder / "yolov5n.onnx")

    def theirs(frame: Image) -> Detections:
        outputs = session(prepared(frame))
        (rows,) = non_max_suppression(outputs, THRESHOLD - MAX_SCORE_GAP, max_det=500)
        # Left to itself, scale_boxes forgets that letterbox rounded the size and the padding.
        whole = torch.tensor(frame.shape[1::-1])
        size = (whole * 640 / whole.max()).round()
        placed = ((1, 1), ((640 - size) // 2).tolist())
        xyxy = scale_boxes((640, 640), rows[:, :4], size.flip(0).tolist(), placed)
        xyxy *= (whole / size).repeat(2)
        return visible(xyxy.numpy(), rows[:, 4].numpy(), rows[:, 5].numpy(), frame)

    bundle = import_models([folder / "yolov5n.onnx"], folder / "bundle").bundle
    ours = Detector(bundle, backend="onnxruntime", threshold=THRESHOLD - MAX_SCORE_GAP).detect
    result = agreement(ours, theirs, frames, THRESHOLD)
    print("{}; {:.1f} ms against {:.1f} ms".format(result, *race([ours, theirs], frames)))
    return int(result.unmatched > 0)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1]).resolve(), Path(scratch)))
