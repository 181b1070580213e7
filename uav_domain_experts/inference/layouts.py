"""The few ways in which a frame of some size can be put through a network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from uav_domain_experts.inference.manifest import ImageInput
from uav_domain_experts.inference.preprocess import Placement
from uav_domain_experts.inference.tiling import Grid

Size = tuple[int, int]
"""Width and height."""

_WORTH_TILING = 1.25
"""The least gain in resolution that pays for tiles."""


@dataclass(frozen=True, slots=True)
class Layout:
    """How one frame is run. Its rows above `top` are skipped.

    The rest goes whole into an input of `input_size`, by `placement`, and then in the tiles of
    `grid`, if there is one. `scale` is the network's pixels for each of the frame's, in the tiles
    if any. `plain` is how the frame would lie in the bundle's own input.

    `limit` names what kept the frame from the resolution that it needs, or might need.
    """

    plain: Placement
    top: int
    input_size: Size
    placement: Placement
    scale: float
    grid: Grid | None = None
    limit: str | None = field(default=None, compare=False)

    @property
    def frame_size(self) -> Size:
        return self.plain.source_size

    @property
    def zoom(self) -> float:
        return self.scale / self.plain.scale

    @property
    def tiles(self) -> int:
        return len(self.grid) if self.grid else 0

    @property
    def pixels(self) -> int:
        """That the network is given, in all its passes."""
        return math.prod(self.input_size) * (1 + self.tiles)

    @property
    def reductions(self) -> list[int]:
        """What the frame's sides may be divided by beforehand, at no loss. The largest is last."""
        source = self.placement.source_size
        needed = self.grid.size if self.grid else self.placement.size
        return [
            factor
            for factor in (1, 2, 4, 8)
            if not any(length % factor for length in (*source, self.top))
            and (factor == 1 or all(a >= factor * b for a, b in zip(source, needed, strict=True)))
        ]

    @property
    def overview(self) -> "Layout":
        """The pass over the whole frame, without the tiles."""
        return replace(self, scale=self.placement.scale, grid=None)


def ladder(frame_size: Size, top: int, inputs: Sequence[ImageInput]) -> list[Layout]:
    """The layouts that are worth their cost, cheapest first. The last of `inputs` is the largest.

    Tiles come at the frame's own resolution, and at steps of √2 below it.
    """
    layouts: list[Layout] = []
    for layout in sorted(_layouts(frame_size, top, inputs), key=lambda each: each.pixels):
        if not layouts or layout.scale > layouts[-1].scale:
            layouts.append(layout)
    return layouts


def _layouts(frame_size: Size, top: int, inputs: Sequence[ImageInput]) -> Iterator[Layout]:
    (width, height), largest = frame_size, inputs[-1]
    plain = Placement.of((height, width), largest)
    for spec in inputs:
        skipped = 0 if spec.fit == "stretch" else top  # It would save nothing, and distort.
        placement = Placement.of((height - skipped, width), spec)
        yield Layout(plain, skipped, (spec.width, spec.height), placement, placement.scale)
    overview = Placement.of((height - top, width), largest)
    tile_size, step = (largest.width, largest.height), 0
    while (scale := 2 ** (-step / 2)) >= _WORTH_TILING * overview.scale:
        size = (max(1, round(width * scale)), max(1, round((height - top) * scale)))
        yield Layout(plain, top, tile_size, overview, scale, Grid.over(size, tile_size))
        step += 1
