"""How every family takes in the image and the flight state."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uav_domain_experts.core.tensors import UNKNOWN

_CODE_WIDTH = 8
_HIDDEN_WIDTH = 64


class Normalise(nn.Module):
    def forward(self, image: Tensor) -> Tensor:
        return (image - 114) / 58


def encode_flight(flight: Tensor) -> Tensor:
    """Values of about unit size that are zero where unknown, with flags for which are known."""
    known = (flight > UNKNOWN / 2).to(flight.dtype)
    altitude_m, pitch_deg, night = torch.split(flight, 1, dim=1)
    has_altitude, has_pitch, has_light = torch.split(known, 1, dim=1)
    height = 2 * torch.log(altitude_m.clamp(min=1) / 90)
    slant = -2 * torch.log(torch.sin(pitch_deg.clamp(min=5) * (math.pi / 180)))
    has_range = has_altitude * has_pitch
    values = (
        height * has_altitude,
        (pitch_deg - 60) / 20 * has_pitch,
        (2 * night - 1) * has_light,
        (height + slant) * has_range,
    )
    return torch.cat([*values, known, has_range], dim=1)


class Modulation(nn.Sequential):
    """A gain and a bias for each channel of some feature maps, learned from the flight state."""

    def __init__(self, widths: Sequence[int]) -> None:
        gains_and_biases = nn.Linear(_HIDDEN_WIDTH, 2 * sum(widths))
        for tensor in gains_and_biases.parameters():
            nn.init.normal_(tensor, std=0.01)
        super().__init__(nn.Linear(_CODE_WIDTH, _HIDDEN_WIDTH), nn.ReLU(), gains_and_biases)
        self.widths = list(widths)

    def applied(self, features: Sequence[Tensor], flight: Tensor) -> list[Tensor]:
        code = self(encode_flight(flight))[:, :, None, None]
        gains, biases = (part.split(self.widths, dim=1) for part in code.chunk(2, dim=1))
        return [
            x * (1 + gain) + bias for x, gain, bias in zip(features, gains, biases, strict=True)
        ]
