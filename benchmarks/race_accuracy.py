"""What each racer scores on HIT-UAV's validation frames, with their true telemetry."""

import argparse

from race_calls import cpu_choices
from race_peer import peer_export
from scenes import FEEDS, hit_uav
from yolo_peer import CLASS_NAMES, peer

from uav_domain_experts import Detector
from uav_domain_experts.core.pixels import to_bgr
from uav_domain_experts.evaluation.metrics import score
from uav_domain_experts.evaluation.runs import SCORING_THRESHOLD
from uav_domain_experts.inference.bundle import Bundle


def race_accuracy(options: argparse.Namespace) -> None:
    dataset, bundle = hit_uav(), Bundle.open(options.model)
    assert tuple(dataset.class_names) == CLASS_NAMES == bundle.manifest.class_names
    records = dataset.in_split("val")[: options.scored]
    frames = list(map(dataset.read_frame, records))
    title = f"Accuracy on {len(records)} validation frames"
    print(f"\n{title:44}{'AP50':>7}{'AP':>7}{'AP beside float32':>19}")

    predict = peer(peer_export(FEEDS["512p"]), SCORING_THRESHOLD)
    scores = score(records, [predict(to_bgr(frame.image)) for frame in frames], CLASS_NAMES)
    print(f"{'YOLO26n, openvino float32':44}{scores.ap50:7.2f}{scores.ap:7.2f}", flush=True)
    float_ap = None
    for backend, precision in cpu_choices(bundle):
        ours = Detector(bundle, backend=backend, precision=precision, threshold=SCORING_THRESHOLD)
        found = [ours.detect(each.image, each.state, focal_px=each.focal_px) for each in frames]
        scores = score(records, found, CLASS_NAMES)
        float_ap = scores.ap if float_ap is None else float_ap
        cells = f"{scores.ap50:7.2f}{scores.ap:7.2f}{scores.ap - float_ap:+19.2f}"
        print(f"{f'ours, {backend} {precision}':44}{cells}", flush=True)
