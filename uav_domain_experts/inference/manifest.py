"""What a bundle's manifest.json says: the contract between a model and the flight code."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, model_validator

from uav_domain_experts.core.domains import GENERALIST, Domain
from uav_domain_experts.core.tensors import Decoder, TableDecoder
from uav_domain_experts.core.validation import Fraction, Section

FORMAT_VERSION = 1
MAX_INPUT_SIDE = 8192

Side = Annotated[int, Field(gt=0, le=MAX_INPUT_SIDE)]
Channels = Literal["grey", "bgr", "rgb"]
Fit = Literal["corner", "centre", "stretch"]
Resampling = Literal["halving", "bilinear", "antialiased"]
CameraKind = Literal["thermal", "colour"]


class ImageInput(Section):
    """A float32 tensor (1, channels, height, width) of `(level - mean) / std`, levels in 0..255.

    The frame is stretched over the input, or keeps its proportions and sits in the top left corner
    or the centre, with `pad_level` round it. With `size_step`, the width and height are upper
    limits, and the padding goes only to the next multiple of the step.

    `resampling` is what the model was trained with: `bilinear` is OpenCV's, `antialiased` is
    torchvision's, and `halving` is OpenCV's after halving as often as fits.
    """

    tensor: str = "image"
    width: Side
    height: Side
    channels: Channels
    mean: tuple[float, ...] = (0.0,)
    std: tuple[PositiveFloat, ...] = (1.0,)
    pad_level: int = Field(default=114, ge=0, le=255)
    fit: Fit = "corner"
    size_step: Side | None = None
    resampling: Resampling = "halving"

    @property
    def channel_count(self) -> int:
        return 1 if self.channels == "grey" else 3

    @model_validator(mode="after")
    def _check_lengths(self) -> "ImageInput":
        if not {len(self.mean), len(self.std)} <= {1, self.channel_count}:
            raise ValueError("mean and std need one value, or one for each channel")
        if self.size_step and (self.width % self.size_step or self.height % self.size_step):
            raise ValueError("width and height must be multiples of size_step")
        return self


class TrainingCamera(Section):
    """`focal_px` is in pixels of the network's input. Without it, altitudes are taken as given."""

    kind: CameraKind
    focal_px: PositiveFloat | None = None


class TelemetryUse(Section):
    """The values that the model has seen, ends included. Any other counts as unknown.

    `tensor` names the model's flight input, if it has one.
    """

    tensor: str | None = None
    altitude_m: tuple[float, float] | None = (0.0, 1000.0)
    pitch_deg: tuple[float, float] | None = (0.0, 90.0)
    night: tuple[bool, ...] = (False, True)

    @model_validator(mode="after")
    def _check_order(self) -> "TelemetryUse":
        for name, ends in (("altitude_m", self.altitude_m), ("pitch_deg", self.pitch_deg)):
            if ends and ends[0] > ends[1]:
                raise ValueError(f"{name} needs its lowest value first, not {list(ends)}")
        return self


class Expert(Section):
    name: str = Field(min_length=1)
    domain: Domain
    graph: str


class Weights(Section):
    """Tensors from which training can go on. An expert's are prefixed `experts/NAME/`."""

    file: str
    family: str
    variant: str


class Accuracy(Section):
    """AP and AP50 run from 0 to 100. Recall and false alarms are at the bundle's threshold."""

    frames: int
    method: str
    ap: float
    ap50: float
    recall: dict[str, float] = {}
    false_alarms_per_frame: dict[str, float] = {}


class Manifest(Section):
    """A head's inputs are the trunk's outputs of the same name, the image or the telemetry."""

    format_version: Literal[1] = 1
    name: str
    description: str = ""
    licence: str = "unknown"
    credits: tuple[str, ...] = ()
    class_names: tuple[str, ...] = Field(min_length=1, max_length=65535)
    threshold: Fraction
    camera: TrainingCamera
    image: ImageInput
    telemetry: TelemetryUse = TelemetryUse()
    decoder: Decoder
    static_shapes: bool = True
    trunk: str | None = None
    generalist: str
    experts: tuple[Expert, ...] = Field(default=(), max_length=1024)
    int8: dict[str, str] = {}
    """For each graph, the file of its quantised form, which has the same inputs and outputs."""
    weights: Weights | None = None
    reference: str | None = None
    """The file of what each head finds in a test pattern."""
    accuracy: tuple[Accuracy, ...] = ()
    sha256: dict[str, str] = {}

    @property
    def heads(self) -> dict[str, str]:
        """Each head's graph by its name, the generalist first."""
        return {GENERALIST: self.generalist} | {e.name: e.graph for e in self.experts}

    @property
    def graphs(self) -> list[str]:
        """The ONNX files, each once. Several heads may have the same one."""
        return list(dict.fromkeys(filter(None, (self.trunk, *self.heads.values()))))

    @property
    def files(self) -> list[str]:
        others = (self.weights.file if self.weights else None, self.reference)
        return [*self.graphs, *self.int8.values(), *filter(None, others)]

    @model_validator(mode="after")
    def _check_names(self) -> "Manifest":
        if len(self.heads) != 1 + len(self.experts):
            raise ValueError(f"experts need different names, other than {GENERALIST!r}")
        if len(set(self.class_names)) != len(self.class_names):
            raise ValueError("a class name is given twice")
        return self

    @model_validator(mode="after")
    def _check_int8(self) -> "Manifest":
        if self.int8 and set(self.int8) != set(self.graphs):
            raise ValueError(f"int8 must name a file for each of {', '.join(self.graphs)}")
        return self

    @model_validator(mode="after")
    def _check_skipped_classes(self) -> "Manifest":
        skipped = self.decoder.skipped_classes if isinstance(self.decoder, TableDecoder) else ()
        total = len(self.class_names) + len(skipped)
        if len(set(skipped)) != len(skipped) or any(number >= total for number in skipped):
            raise ValueError(f"skipped_classes must be different numbers under {total}")
        return self
