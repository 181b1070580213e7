"""Choosing the resolution that a frame needs, from height, pitch and focal length."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from pydantic import Field, model_validator

from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.geometry import camera_orientation, rotation_matrix
from uav_domain_experts.core.scaling import DEFAULT_MAX_TILES, SCALING_HELP, Scaling
from uav_domain_experts.core.validation import Section
from uav_domain_experts.inference.layouts import Layout, Size, ladder
from uav_domain_experts.inference.manifest import ImageInput, Manifest
from uav_domain_experts.inference.preprocess import is_focal_length, lens_factor, model_view

NO_TRAINING_LENS = "the model does not know its training camera"
NO_FOCAL_LENGTH = "the focal length is unknown"
NO_ALTITUDE = "the altitude is unknown or absurd"
TILE_LIMIT = "max_tiles allows no more"
BUDGET_LIMIT = "budget_ms allows no more"
OVER_BUDGET = "even the smallest input takes longer than budget_ms"

_ZOOM_IN_TRAINING = 1.6
"""A model has met the ends of its range of altitudes only in crops that were zoomed this much."""
_HOPELESS = 4.0
"""So many times above the model's range, even at full resolution, a height is not believed."""
_MOST_FOR_SLANT = 2.0
_HORIZON_MARGIN_DEG = 3.0
_HORIZON_STEPS = 8
_MOST_ROLL_DEG = 45.0
_REMEMBERED_LADDERS = 64


class ScalingSettings(Section):
    scaling: Scaling = Field(default="auto", description=SCALING_HELP)
    max_tiles: int = Field(
        default=DEFAULT_MAX_TILES,
        ge=1,
        le=1024,
        description="The most tiles for a frame. One that needs more gets a lower resolution.",
    )
    budget_ms: float = Field(
        default=0.0,
        ge=0.0,
        le=60_000.0,
        description="With economy, the time that detecting in a frame may take. 0 sets no limit.",
    )

    @model_validator(mode="after")
    def _check_budget(self) -> "ScalingSettings":
        if self.budget_ms and self.scaling != "economy":
            raise ValueError("budget_ms may lower the resolution, so it needs scaling: economy")
        return self


class Scaler:
    """Picks each frame's layout, and remembers nothing of the frame.

    `pass_ms` is how long the network takes on each of `inputs`, by its size.
    """

    def __init__(
        self,
        manifest: Manifest,
        settings: ScalingSettings,
        inputs: Sequence[ImageInput],
        pass_ms: Mapping[Size, float],
    ) -> None:
        self.settings = settings
        self._manifest, self._pass_ms = manifest, pass_ms
        self._ladder = lru_cache(_REMEMBERED_LADDERS)(lambda size, top: ladder(size, top, inputs))
        low, high = manifest.telemetry.altitude_m or (0.0, math.inf)
        middle = math.sqrt(low * high) if low > 0 else 0.0
        self._ceiling_m = high
        self._highest_m = max(high / _ZOOM_IN_TRAINING, middle)
        self._lowest_m = middle
        if settings.scaling != "economy":
            self._lowest_m = min(low * _ZOOM_IN_TRAINING, middle)

    def layout(
        self,
        shape: tuple[int, ...],
        state: FlightState,
        focal_px: float | None,
        slowdown: float = 1.0,
    ) -> Layout:
        """`slowdown` is how many times `expected_ms` the frames have lately been taking."""
        size, settings = (shape[1], shape[0]), self.settings
        top = _sky_rows(size, state, focal_px) if settings.scaling == "economy" else 0
        layouts: list[Layout] = self._ladder(size, top)
        if settings.scaling == "whole" or (len(layouts) == 1 and not settings.budget_ms):
            return layouts[0]
        if settings.scaling == "tiles":
            wanted, limit = layouts[-1], None
        else:
            zoom, limit = self._needed_zoom(layouts[-1], state, focal_px)
            zoom = min(max(zoom, layouts[0].zoom), layouts[-1].zoom)
            wanted = min(layouts, key=lambda each: abs(math.log(each.zoom / zoom)))
        for layout in layouts[layouts.index(wanted) :: -1]:
            if layout.tiles > settings.max_tiles:
                limit = TILE_LIMIT
            elif settings.budget_ms and self.expected_ms(layout) * slowdown > settings.budget_ms:
                limit = BUDGET_LIMIT
            else:
                return replace(layout, limit=limit) if limit else layout
        return replace(layouts[0], limit=OVER_BUDGET)

    def expected_ms(self, layout: Layout) -> float:
        """By the timings at load, which are made only where there is a budget."""
        return self._pass_ms[layout.input_size] * (1 + layout.tiles)

    def view(self, layout: Layout, state: FlightState, focal_px: float | None) -> FlightState:
        return model_view(state, self._lens_factor(layout, focal_px), self._manifest.telemetry)

    def known_altitudes_m(self, shape: tuple[int, ...], focal_px: float) -> tuple[float, float]:
        """From how low to how high some layout gives objects a size that the model has seen."""
        low, high = self._manifest.telemetry.altitude_m or (0.0, math.inf)
        layouts = self._ladder((shape[1], shape[0]), 0)
        most_tiles = 0 if self.settings.scaling == "whole" else self.settings.max_tiles
        finest = [each for each in layouts if each.tiles <= most_tiles][-1]
        coarsest = finest if self.settings.scaling == "tiles" else layouts[0]
        return low / self._lens_factor(coarsest, focal_px), high / self._lens_factor(
            finest, focal_px
        )

    def _lens_factor(self, layout: Layout, focal_px: float | None) -> float:
        """What to multiply an altitude by, to get where the training camera sees the same scale."""
        return lens_factor(self._manifest.camera, layout.plain, focal_px) / layout.zoom

    def _needed_zoom(
        self, finest: Layout, state: FlightState, focal_px: float | None
    ) -> tuple[float, str | None]:
        """To give objects the size that they had from the nearest height that the model flew at.

        Also what is missing, if a frame that could be tiled cannot be judged to need it.
        """
        lacking = None
        if self._manifest.camera.focal_px is None:
            lacking = NO_TRAINING_LENS
        elif not is_focal_length(focal_px):
            lacking = NO_FOCAL_LENGTH
        altitude_m = state.altitude_m or 0.0
        at_finest_m = altitude_m * self._lens_factor(finest, focal_px)
        if not 0 < at_finest_m < _HOPELESS * self._ceiling_m:
            zoom, lacking = 1.0, lacking or NO_ALTITUDE
        else:
            familiar_m = min(max(altitude_m, self._lowest_m), self._highest_m)
            zoom = finest.zoom * at_finest_m / familiar_m * self._slant(state.pitch_deg)
        if lacking:
            return min(zoom, 1.0), lacking if finest.grid else None
        return zoom, None

    def _slant(self, pitch_deg: float | None) -> float:
        """How much further off the ground is than at the flattest pitch that the model knows."""
        flattest_deg, _ = self._manifest.telemetry.pitch_deg or (0.0, 90.0)
        if pitch_deg is None or not 0 <= pitch_deg < flattest_deg:
            return 1.0
        known = math.sin(math.radians(flattest_deg))
        return known / max(math.sin(math.radians(pitch_deg)), known / _MOST_FOR_SLANT)


def _sky_rows(size: Size, state: FlightState, focal_px: float | None) -> int:
    """How many rows lie well above a flat horizon from side to side, in coarse steps.

    A camera that is said to look up is not believed, so half of a frame always remains.
    """
    pitch_deg, roll_deg = state.pitch_deg, state.roll_deg or 0.0
    if pitch_deg is None or not is_focal_length(focal_px):
        return 0
    if not (0 <= pitch_deg < 90 - abs(roll_deg) and abs(roll_deg) < _MOST_ROLL_DEG):
        return 0
    forward, right, down = rotation_matrix(camera_orientation(pitch_deg, roll_deg))[2]
    sinking = forward + math.sin(math.radians(_HORIZON_MARGIN_DEG))
    above_centre = (sinking * focal_px + abs(right) * size[0] / 2) / down
    step = size[1] // _HORIZON_STEPS
    return int(max(size[1] / 2 - above_centre, 0) // step * step) if step else 0
