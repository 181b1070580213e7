"""What the network is told about each crop: the truth, blurred, and sometimes missing or wrong.

States are arrays (crops, 3) of altitude, pitch and night, with NaN for unknown.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.domains import LABEL_ALTITUDES_M, LABEL_PITCHES_DEG, Band, Domain
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.inference.manifest import TelemetryUse
from uav_domain_experts.training.examples import Example
from uav_domain_experts.training.recipe import Augmentation

States = NDArray[np.float64]

ALTITUDE, PITCH, NIGHT = range(3)

_ALTITUDE_NOISE = 0.06
_PITCH_NOISE_DEG = 3.0
_PITCH_MARGIN_DEG = 5.0


def spans(examples: Sequence[Example]) -> tuple[States, States]:
    """The lowest and highest state that each frame may have. They differ for a coarse label."""
    rows = []
    for example in examples:
        state, label = example.state, example.record.label_domain
        night = label.night if state.night is None else state.night
        rows.append(
            (
                _span(state.altitude_m, label.altitude_m, LABEL_ALTITUDES_M, (1, math.inf)),
                _span(state.pitch_deg, label.pitch_deg, LABEL_PITCHES_DEG, (0, 90)),
                (night, night),
            )
        )
    table = np.array(rows, np.float64)
    return table[..., 0], table[..., 1]


def _span(
    value: float | None, band: Band | None, ends: tuple[float, float], sane: tuple[float, float]
) -> tuple[float, float]:
    if value is not None and sane[0] <= value <= sane[1]:
        return value, value
    return (math.nan, math.nan) if band is None else band.span(ends)


def seen_values(
    examples: Sequence[Example], zoom: tuple[float, float], tensor: str | None
) -> TelemetryUse:
    """The values that training on these frames will show the network."""
    low, high = spans(examples)
    least, most = np.fmin.reduce(low), np.fmax.reduce(high)
    altitude_m = (least[ALTITUDE] / zoom[1], most[ALTITUDE] / zoom[0])
    altitude_m = (np.floor(altitude_m[0] * 10) / 10, np.ceil(altitude_m[1] * 10) / 10)
    pitch_deg = (max(0, least[PITCH] - _PITCH_MARGIN_DEG), min(90, most[PITCH] + _PITCH_MARGIN_DEG))
    return TelemetryUse(
        tensor=tensor,
        altitude_m=None if np.isnan(least[ALTITUDE]) else altitude_m,
        pitch_deg=None if np.isnan(least[PITCH]) else pitch_deg,
        night=tuple(night for night in (False, True) if night in low[:, NIGHT]),
    )


def limits(use: TelemetryUse) -> list[tuple[float, float] | None]:
    night = (min(use.night), max(use.night)) if use.night else None
    return [use.altitude_m, use.pitch_deg, night]


def typical_state(example: Example) -> FlightState:
    """The frame's state, with the middle of its coarse labels where it has no numbers."""
    low, high = spans([example])
    middle = [None if math.isnan(value) else value for value in ((low + high) / 2)[0].tolist()]
    night = None if middle[NIGHT] is None else bool(middle[NIGHT])
    return FlightState(middle[ALTITUDE], middle[PITCH], night)


def as_told(
    truth: States, use: TelemetryUse, settings: Augmentation, random: np.random.Generator
) -> States:
    """The noise also softens the experts' boundaries: a frame near an edge trains both sides."""
    count = len(truth)
    low, high = np.array([span or (math.nan, math.nan) for span in limits(use)], np.float64).T

    told = truth.copy()
    told[:, ALTITUDE] *= np.exp(random.normal(0, _ALTITUDE_NOISE * settings.telemetry_noise, count))
    told[:, PITCH] += random.normal(0, _PITCH_NOISE_DEG * settings.telemetry_noise, count)
    wrong = random.random((count, 3)) < settings.wrong_telemetry_share
    told = np.where(wrong, low + (high - low) * random.random((count, 3)), told).clip(low, high)
    told[:, NIGHT] = told[:, NIGHT].round()

    all_missing = random.random((count, 1)) < settings.missing_telemetry_share
    one_missing = random.random((count, 3)) < settings.missing_telemetry_share / 2
    return np.where(all_missing | one_missing, np.nan, told)


def routed_to(domain: Domain, told: States) -> NDArray[np.bool_]:
    inside = np.ones(len(told), bool)
    for band, values in (
        (domain.altitude_m, told[:, ALTITUDE]),
        (domain.pitch_deg, told[:, PITCH]),
    ):
        if band is not None:
            inside &= (band.limits[0] <= values) & (values < band.limits[1])
    return inside if domain.night is None else inside & (told[:, NIGHT] == domain.night)
