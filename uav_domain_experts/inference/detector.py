"""The Detector: an image and a flight state in, boxes out."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.domains import GENERALIST, Domain, narrowest
from uav_domain_experts.core.errors import SettingError, WrongCameraError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.pixels import Image, is_colour, to_uint8
from uav_domain_experts.core.scaling import DEFAULT_MAX_TILES
from uav_domain_experts.core.validation import describe
from uav_domain_experts.inference import preprocess
from uav_domain_experts.inference.arguments import FLAG, NUMBER, check_shape, checked_state, require
from uav_domain_experts.inference.bundle import DEFAULT_MODEL, Bundle
from uav_domain_experts.inference.layouts import Layout
from uav_domain_experts.inference.passes import Passes, Spent
from uav_domain_experts.inference.preprocess import Placement
from uav_domain_experts.inference.scaling import Scaler, ScalingSettings
from uav_domain_experts.inference.tiling import Grid, detect_in_tiles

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
        scaling: str = "auto",
        max_tiles: int = DEFAULT_MAX_TILES,
        budget_ms: float = 0.0,
    ) -> None:
        require("bundle", bundle, Bundle, "a Bundle (Detector.load takes a name or a path)")
        manifest = bundle.manifest
        self.bundle = bundle
        self.class_names = manifest.class_names
        self.experts: Mapping[str, Domain] = {e.name: e.domain for e in manifest.experts}
        self.threshold = manifest.threshold if threshold is None else threshold
        self.black_hot = black_hot
        try:
            settings = ScalingSettings.model_validate(
                {"scaling": scaling, "max_tiles": max_tiles, "budget_ms": budget_ms}
            )
        except ValidationError as error:
            raise SettingError(describe(error)) from None
        self._heads = tuple(manifest.heads)
        self._passes = Passes(bundle, backend, precision, threads, shrinking=scaling == "economy")
        self.backend = self._passes.runner.backend
        self.device = self._passes.runner.device
        self.precision = self._passes.runner.precision
        pass_ms = self._passes.timings_ms() if settings.budget_ms else {}
        self.scaler = Scaler(manifest, settings, self._passes.inputs, pass_ms)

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
        scaling: str = "auto",
        max_tiles: int = DEFAULT_MAX_TILES,
        budget_ms: float = 0.0,
    ) -> "Detector":
        """Load a shipped bundle by name, or a bundle's folder.

        `threshold` defaults to the bundle's own, and `threads` to the cores at hand, up to four.
        `black_hot` says that the camera shows warm things dark. `precision` is `float32`,
        `float16` or `int8`, and `auto` leaves it to the backend. `ScalingSettings` describes the
        last three.
        """
        bundle = Bundle.open(name_or_path)
        return cls(
            bundle,
            backend=backend,
            precision=precision,
            threshold=threshold,
            threads=threads,
            black_hot=black_hot,
            scaling=scaling,
            max_tiles=max_tiles,
            budget_ms=budget_ms,
        )

    @property
    def threshold(self) -> float:
        return self._threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        require("threshold", value, NUMBER, "a number from 0 to 1")
        if not 0 <= value <= 1:
            raise SettingError(f"the threshold must be from 0 to 1, not {value}")
        self._threshold = float(value)

    @property
    def black_hot(self) -> bool:
        return self._black_hot

    @black_hot.setter
    def black_hot(self, value: bool) -> None:
        require("black_hot", value, FLAG, "True or False")
        self._black_hot = bool(value)

    @property
    def spent(self) -> Spent:
        """Where the time of all calls so far has gone."""
        return self._passes.spent

    def layout(
        self, shape: tuple[int, ...], state: FlightState | None, focal_px: float | None = None
    ) -> Layout:
        """The scale, and the tiles if any, that `detect` takes for an image of this shape."""
        check_shape(shape)
        return self.scaler.layout(shape, checked_state(state, focal_px), focal_px)

    def view(
        self, shape: tuple[int, ...], state: FlightState | None, focal_px: float | None = None
    ) -> FlightState:
        """The state as the model sees it, for an image of this shape.

        The altitude is the one from which the training camera would see objects as large as they
        are in the network's input. A value that is absurd, or outside what the model was trained
        on, becomes `None`.
        """
        layout = self.layout(shape, state, focal_px)
        return self.scaler.view(layout, checked_state(state, focal_px), focal_px)

    def detect(
        self,
        image: Image,
        state: FlightState | None = None,
        *,
        focal_px: float | None = None,
        expert: str | None = None,
        layout: Layout | None = None,
    ) -> Detections:
        """Find the objects in a uint8 or uint16 image, grey or BGR.

        `focal_px` is in the image's own pixels. `expert` picks a head by hand, and `layout` keeps
        one that this detector chose for a frame of the same size. With a layout, the image may be
        smaller by one of its `reductions`. `focal_px` and the boxes are then in the full frame's.
        """
        image = to_uint8(preprocess.checked_image(image))
        self._check_camera(image)
        state = checked_state(state, focal_px)
        if layout is None:
            layout = self.scaler.layout(image.shape, state, focal_px)
        require("layout", layout, Layout, "one that Detector.layout gave")
        width, height = layout.frame_size
        factor = width // image.shape[1]
        if image.shape[:2] != (height, width) and not (
            factor in layout.reductions and image.shape[:2] == (height // factor, width // factor)
        ):
            raise SettingError(f"the layout is for {width}x{height}, not a shape of {image.shape}")
        view = self.scaler.view(layout, state, focal_px)
        if expert is None:
            expert = narrowest(self.experts, view)
        elif expert not in self._heads:
            raise SettingError(f"unknown expert {expert!r}: choose from {', '.join(self._heads)}")

        ground = image[layout.top // factor :]
        if layout.grid:
            from_afar = self.scaler.view(layout.overview, state, focal_px)
            found = self._in_tiles(ground, layout.grid, expert, view, from_afar)
            found = replace(found, xyxy=found.xyxy * np.float32(factor))
        else:
            found = self._passes.run(
                ground, layout.placement, view, expert, self.threshold, invert=self.black_hot
            )
        xyxy = found.xyxy + np.array((0, layout.top) * 2, np.float32) if layout.top else found.xyxy
        return Detections(xyxy, found.scores, found.class_ids, expert, found.capped)

    def _in_tiles(
        self, image: Image, grid: Grid, expert: str, view: FlightState, from_afar: FlightState
    ) -> Detections:
        """The expert is for the scale of the tiles, so the generalist takes the overview."""
        manifest, invert = self.bundle.manifest, self.black_hot

        def run(head: str, told: FlightState, part: Image, least: float) -> Detections:
            placement = Placement.of(part.shape, manifest.image)
            return self._passes.run(part, placement, told, head, least, invert=invert)

        scaled = preprocess.resized(image, grid.size, manifest.image)
        look, survey = partial(run, expert, view), partial(run, GENERALIST, from_afar)
        found = detect_in_tiles(scaled, grid, look, survey, self.threshold, manifest.threshold)
        size = (image.shape[1], image.shape[0])
        placement = Placement(size, grid.size, grid.size[0] / size[0], grid.size)
        return replace(found, xyxy=placement.to_source(found.xyxy))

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
