"""Experts from Ultralytics' trainer, by the steps of docs/colour-cameras.md.

HIT-UAV is exported by altitude, and YOLO26n is tuned briefly on each band with its backbone frozen.
The three exports must import as one trunk and three heads whose outputs are unchanged.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from racing import SHARED, WORK, agreement, colour_frames, race
from yolo_peer import TRAINED, YOLO, checkpoint, peer

from uav_domain_experts import Detector
from uav_domain_experts.inference import preprocess
from uav_domain_experts.inference.backends.choice import open_backend

BACKBONE_LAYERS = 11
DOMAINS = ("under80m", "80-110m", "from110m")
DATA = WORK / "by-altitude"


def command(*arguments: object) -> str:
    words = [sys.executable, "-m", "uav_domain_experts", *map(str, arguments)]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def tuned(domain: str) -> Path:
    path = WORK / "runs" / domain / "weights" / "last.onnx"
    if path.exists():
        return path
    if not DATA.exists():
        with tempfile.TemporaryDirectory() as folder:
            dataset = Path(folder) / "hit-uav"
            command("dataset", "import", SHARED / "data" / "hit-uav", dataset)
            command("dataset", "export", dataset, DATA, "--format=yolo", "--by=altitude=80,110")
        for images in DATA.glob("*/images/*"):  # A few steps show as much as many.
            for image in sorted(images.iterdir())[16 if images.name == "train" else 2 :]:
                image.unlink()
    shutil.rmtree(path.parents[1], ignore_errors=True)
    YOLO(checkpoint(TRAINED)).train(
        data=DATA / domain / "data.yaml",
        freeze=BACKBONE_LAYERS,
        project=WORK / "runs",
        name=domain,
        epochs=1,
        imgsz=320,
        batch=4,
        nbs=4,
        warmup_epochs=0,
        workers=0,
        plots=False,
        amp=False,
    )
    return Path(YOLO(path.with_suffix(".pt")).export(format="onnx", imgsz=640))


def largest_changes(detector: Detector, exports: dict[str, Path]) -> dict[str, float]:
    """For each head, how far its raw output on the trunk is from that of its whole export."""
    bundle, manifest = detector.bundle, detector.bundle.manifest
    _, runtime = open_backend(detector.backend, None)
    frame = colour_frames()[0]
    planes = preprocess.fit(
        frame, preprocess.Placement.of(frame.shape, manifest.image), manifest.image
    )
    image = {manifest.image.tensor: preprocess.image_tensor(planes, manifest.image)}
    trunk = runtime.compile(bundle.read(manifest.trunk))
    features, changes = {**image, **trunk.run(image)}, {}
    for name, path in exports.items():
        head, whole = map(runtime.compile, (bundle.read(manifest.heads[name]), path.read_bytes()))
        gap = head.run(features)["output0"] - whole.run(image)["output0"]
        changes[name] = float(np.abs(gap).max())
    return changes


def main() -> int:
    exports = {domain: tuned(domain) for domain in DOMAINS}
    frames, unmatched = colour_frames(), 0
    with tempfile.TemporaryDirectory() as folder:
        bundle, single = Path(folder) / "experts", Path(folder) / "single"
        domains = [f"--domain={name}" for name in (*DOMAINS, "generalist")]
        files = [*exports.values(), exports[DOMAINS[1]]]
        report = json.loads(command("model", "import", *files, *domains, "--out", bundle, "--json"))
        command("model", "import", files[0], "--out", single)
        sizes = {path.name: path.stat().st_size / 1e6 for path in sorted(bundle.rglob("*.onnx"))}
        print(", ".join(f"{name} {size:.1f} MB" for name, size in sizes.items()))
        print(
            f"{sum(sizes.values()):.1f} MB in place of "
            f"{sum(path.stat().st_size for path in exports.values()) / 1e6:.1f}; "
            f"the trunk holds {report['trunk_share']:.0%} of each model"
        )
        for backend in ("onnxruntime", "openvino"):
            detector = Detector.load(bundle, backend=backend, threshold=0.08)
            for name, change in largest_changes(detector, exports).items():

                def ours(frame, detector=detector, name=name):
                    return detector.detect(frame, expert=name)

                result = agreement(ours, peer(exports[name], 0.08), frames, 0.1)
                unmatched += result.unmatched
                print(f"{name:<10}{backend:<13}raw output within {change:.2g}; {result}")
            whole = Detector.load(single, backend=backend, threshold=0.08)
            times = race([detector.detect, whole.detect], frames)
            print("{}: trunk and head {:.1f} ms, one graph {:.1f} ms".format(backend, *times))
    return int(unmatched > 0 or len(sizes) != 1 + len(DOMAINS))


if __name__ == "__main__":
    sys.exit(main())
