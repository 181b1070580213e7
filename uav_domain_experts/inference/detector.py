"""The Detector: an image and a flight state in, boxes out."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.domains import Domain, narrowest
from uav_domain_experts.core.errors import SettingError, WrongCameraError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.pixels import Image, is_colour, to_uint8
from uav_domain_experts.inference import preprocess
from uav_domain_experts.inference.backends.base import blaming
from uav_domain_experts.inference.backends.choice import open_runner
from uav_domain_experts.inference.bundle import DEFAULT_MODEL, Bundle
from uav_domain_experts.inference.decode import finish
from uav_domain_experts.inference.preprocess import Placement

RECOMMENDED_COLOUR_MODEL = "ustc-community/dfine-small-coco"


class Detector:
    """Runs a bundle's trunk and one of its heads. It keeps no state between frames.

    Calls from several threads take turns.
    """

    def __init__(
        self,
        bundle: Bundle,
        *,
        backend: str = "auto",
        precision: str = "auto",
        threshold: float | None = None,
        threads: int | None = None,
        black_hot: bool = False,
    ) -> None:
        manifest = bundle.manifest
        self.bundle = bundle
        self.class_names = manifest.class_names
        self.experts: Mapping[str, Domain] = {e.name: e.domain for e in manifest.experts}
        self.threshold = manifest.threshold if threshold is None else threshold
        self.black_hot = black_hot
        self._runner = open_runner(bundle, backend, precision, threads)
        self.backend = self._runner.backend
        self.device = self._runner.device
        self.precision = self._runner.precision
        self._lock = threading.Lock()
        self._heads = tuple(manifest.heads)
        # A model that cannot run fails here and not in flight, and no head is slow on first use.
        blank = np.zeros((manifest.image.height, manifest.image.width), np.uint8)
        for name in self._heads:
            self.detect(blank, expert=name)

    @classmethod
    def load(
        cls,
        name_or_path: str | Path = DEFAULT_MODEL,
        *,
        backend: str = "auto",
        precision: str = "auto",
        threshold: float | None = None,
        threads: int | None = None,
        black_hot: bool = False,
    ) -> "Detector":
        """Load a shipped bundle by name, or a bundle's folder.

        `threshold` defaults to the bundle's own, and `threads` to the cores at hand, up to four.
        `black_hot` says that the camera shows warm things dark. `precision` is `float32`,
        `float16` or `int8`, and `auto` leaves it to the backend.
        """
        bundle = Bundle.open(name_or_path)
        return cls(
            bundle,
            backend=backend,
            precision=precision,
            threshold=threshold,
            threads=threads,
            black_hot=black_hot,
        )

    @property
    def threshold(self) -> float:
        return self._threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        if not 0 <= value <= 1:
            raise SettingError(f"the threshold must be from 0 to 1, not {value}")
        self._threshold = float(value)

    def view(
        self, shape: tuple[int, ...], state: FlightState | None, focal_px: float | None = None
    ) -> FlightState:
        """The state as the model sees it, for an image of this shape.

        The altitude is scaled to the training camera's lens. A value that is absurd, or outside
        what the model was trained on, becomes `None`.
        """
        manifest = self.bundle.manifest
        placement = Placement.of(shape, manifest.image)
        factor = preprocess.lens_factor(manifest.camera, placement, focal_px)
        return preprocess.model_view(state or FlightState(), factor, manifest.telemetry)

    def detect(
        self,
        image: Image,
        state: FlightState | None = None,
        *,
        focal_px: float | None = None,
        expert: str | None = None,
    ) -> Detections:
        """Find the objects in a uint8 or uint16 image, grey or BGR.

        `focal_px` is in the image's own pixels. `expert` picks a head by hand.
        """
        manifest = self.bundle.manifest
        image = to_uint8(preprocess.checked_image(image))
        self._check_camera(image)
        view = self.view(image.shape, state, focal_px)
        if expert is None:
            expert = narrowest(self.experts, view)
        elif expert not in self._heads:
            raise SettingError(f"unknown expert {expert!r}: choose from {', '.join(self._heads)}")

        placement = Placement.of(image.shape, manifest.image)
        planes = preprocess.fit(image, placement, manifest.image, invert=self.black_hot)
        flight = preprocess.flight_tensor(view)
        with self._lock, blaming(self.backend, f"run {self.bundle.path}"):
            found = self._runner.candidates(planes, flight, expert, self.threshold)
        return replace(finish(found, manifest.decoder, placement), expert=expert)

    def _check_camera(self, image: Image) -> None:
        manifest = self.bundle.manifest
        if manifest.camera.kind == "thermal" and is_colour(image):
            raise WrongCameraError(
                f"the image is in colour, and the model {manifest.name!r} is for grey thermal "
                "images. With a thermal camera, set its palette to white-hot or send its raw "
                "16-bit output. With a colour camera, make a colour model with "
                f"`uav-experts model fetch {RECOMMENDED_COLOUR_MODEL} --out colour`, or bring "
                "your own with `uav-experts model import`"
            )
