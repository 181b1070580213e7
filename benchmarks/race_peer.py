"""The peer of the race: YOLO26n trained on HIT-UAV, exported for OpenVINO with its defaults."""

from functools import cache
from pathlib import Path

from scenes import LOWEST_THRESHOLD, Feed, Scene
from yolo_peer import TRAINED, YOLO, exported, for_openvino

from uav_domain_experts.core.pixels import to_bgr

DEFAULT_THRESHOLD = 0.25
_STRIDE = 32


def peer_shape(feed: Feed) -> tuple[int, int]:
    """The least height and width that hold the pixels which our network gets."""
    return feed.content_height + -feed.content_height % _STRIDE, 640


def peer_export(feed: Feed) -> Path:
    height, width = peer_shape(feed)
    return for_openvino(exported(TRAINED, f"{TRAINED}-{width}x{height}", imgsz=(height, width)))


def peer_model(feed: Feed) -> YOLO:
    return _loaded(peer_export(feed))


def peer_threshold(feed: Feed, scene: Scene) -> float:
    def all_scores():
        image = to_bgr(scene.images[0])
        found = peer_model(feed).predict(image, conf=LOWEST_THRESHOLD, verbose=False)
        return found[0].boxes.conf.numpy()

    return scene.threshold(DEFAULT_THRESHOLD, all_scores)


@cache
def _loaded(export: Path) -> YOLO:
    return YOLO(export, task="detect")
