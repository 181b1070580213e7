"""What can be known of a model besides its graph, from its user or its exporter."""

import json
from typing import Literal

from pydantic import Field, ValidationError, field_validator

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.tensors import Decoder
from uav_domain_experts.core.validation import Fraction, Section, describe
from uav_domain_experts.inference.manifest import CameraKind, Channels, Fit, Resampling, Side

LayoutName = Literal[
    "yolov5", "yolov8", "yolo-boxes", "detr", "deformable-detr", "rt-detr", "yunet"
]


class Facts(Section):
    """`None` is unknown. `size` is width and height; the rest are as in the manifest."""

    layout: LayoutName | None = None
    decoder: Decoder | None = None
    class_names: tuple[str, ...] | None = Field(default=None, min_length=1)
    size: tuple[Side, Side] | None = None
    size_step: Side | None = None
    channels: Channels | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    fit: Fit | None = None
    resampling: Resampling | None = None
    pad_level: int | None = None
    threshold: Fraction | None = None
    nms_iou: Fraction | None = None
    camera: CameraKind | None = None
    licence: str | None = None

    @classmethod
    def given(cls, **options: object) -> "Facts":
        """From a user's options, in which numbers and the decoder may still be text."""
        try:
            facts = cls.model_validate(options)
        except ValidationError as error:
            raise SettingError(describe(error)) from error
        if facts.layout and facts.decoder:
            raise SettingError("--layout and --decoder both describe the outputs: give one")
        return facts

    @field_validator("decoder", mode="before")
    @classmethod
    def _from_json(cls, value: object) -> object:
        return json.loads(value) if isinstance(value, str) else value

    def over(self, weaker: "Facts") -> "Facts":
        """These facts, and the others where these are silent."""
        return weaker.model_copy(update={name: fact for name, fact in self if fact is not None})
