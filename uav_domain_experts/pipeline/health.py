"""What became of each frame in flight, summed up as statuses."""

import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from uav_domain_experts.core.errors import ImageError, UavExpertsError, WrongCameraError
from uav_domain_experts.inference.decode import MAX_DETECTIONS
from uav_domain_experts.inference.layouts import Layout
from uav_domain_experts.inference.scaling import OVER_BUDGET
from uav_domain_experts.inference.tiling import MAX_TILED_DETECTIONS
from uav_domain_experts.pipeline.flight import FrameResult
from uav_domain_experts.pipeline.routing import NO_EXPERT_HERE
from uav_domain_experts.pipeline.silence import lacking
from uav_domain_experts.pipeline.status import Level, Status

STALLED_AFTER_S = 10.0

_TRACKED_FIELDS = ("altitude_m", "pitch_deg")


class Health:
    """Every frame ends as processed, dropped for a newer one, or skipped. Safe across threads.

    Counts run from the start. Rates, latencies and problems are those since the previous report.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._processed = self._dropped = self._skipped = 0
        self._reported_at = clock()
        self._latencies_ms: list[float] = []
        self._capped = False
        self._latest: FrameResult | None = None
        self._error: Exception | None = None
        self._recovered = True
        self._map_error: Exception | None = None
        self._begun_at: float | None = None

    @property
    def finished(self) -> int:
        return self._processed + self._skipped

    @property
    def is_stalled(self) -> bool:
        """Whether the frame in hand has taken so long that the backend must have hung."""
        begun_at = self._begun_at
        return begun_at is not None and self._clock() - begun_at > STALLED_AFTER_S

    @property
    def summary(self) -> str:
        return f"{self._processed} processed, {self._dropped} dropped, {self._skipped} skipped"

    def begin(self) -> None:
        self._begun_at = self._clock()

    def processed(self, result: FrameResult, latency_ms: float) -> None:
        """The result is kept without its pixels, which would be one more frame in memory."""
        frame = replace(result.frame, image=result.frame.image[:0].copy(), reduction=None)
        result = replace(result, frame=frame, tracked=None)
        with self._lock:
            self._processed += 1
            self._latencies_ms.append(latency_ms)
            self._capped |= result.detections.capped
            self._latest, self._recovered, self._begun_at = result, True, None

    def dropped(self) -> None:
        with self._lock:
            self._dropped += 1

    def skipped(self, error: Exception) -> None:
        with self._lock:
            self._skipped += 1
            self._error, self._recovered, self._begun_at = error, False, None

    def give_up(self) -> None:
        """Count the frame in hand, if there is one, as dropped."""
        with self._lock:
            self._dropped += self._begun_at is not None
            self._begun_at = None

    def unmapped(self, error: Exception) -> None:
        """Tracking or locating failed for a frame whose boxes went out all the same."""
        with self._lock:
            self._map_error = error

    def detector_status(self, model: str, backend: str) -> Status:
        with self._lock:
            now, latencies_ms = self._clock(), self._latencies_ms
            values = {
                "model": model,
                "backend": backend,
                "processed": str(self._processed),
                "dropped": str(self._dropped),
                "skipped": str(self._skipped),
                "rate_hz": f"{len(latencies_ms) / max(now - self._reported_at, 1e-9):.1f}",
            }
            if latencies_ms:
                values["latency_ms"] = f"{statistics.median(latencies_ms):.1f}"
                values["worst_latency_ms"] = f"{max(latencies_ms):.1f}"
            level, message = self._problem() or (Level.OK, f"running {model} on {backend}")
            self._reported_at, self._latencies_ms, self._capped = now, [], False
            self._map_error = None
            if self._recovered:
                self._error = None
        return Status("detector", level, message, values)

    def routing_status(self, *, expects_telemetry: bool) -> Status:
        """Of the latest frame."""
        if (result := self._latest) is None:
            return Status("routing", Level.OK, "no frame yet")
        expert, focal_px = result.detections.expert, result.frame.focal_px
        values = {"expert": expert, "focal_px": f"{focal_px:.0f}" if focal_px else "assumed"}
        values |= _scale_values(result.layout)
        origins = (result.frame.provenance.get(name) for name in _TRACKED_FIELDS)
        if ages_s := [each.age_s for each in origins if each and each.age_s is not None]:
            values["telemetry_age_s"] = f"{max(ages_s):.3f}"
        if result.layout.limit == OVER_BUDGET:
            return Status("routing", Level.WARN, f"Using {expert}, but {OVER_BUDGET}", values)
        if result.fallback not in (None, NO_EXPERT_HERE):
            level = Level.WARN if expects_telemetry else Level.OK
            message = f"Using the broader {expert}: {result.fallback}"
            return Status("routing", level, message, values)
        if expects_telemetry and (lack := lacking(result.frame.state)):
            return Status("routing", Level.WARN, f"Using {expert}, with no {lack}", values)
        return Status("routing", Level.OK, f"using {expert}", values)

    def _problem(self) -> tuple[Level, str] | None:
        if self.is_stalled:
            return Level.ERROR, (
                f"Frames get no result: the model has been at one for over {STALLED_AFTER_S:g} s. "
                "If it stays so, restart the node"
            )
        if error := self._error:
            passing = isinstance(error, ImageError) and not isinstance(error, WrongCameraError)
            if passing and self._latencies_ms:
                return Level.WARN, f"Skipped a frame: {_cause(error)}"
            return Level.ERROR, f"Frames get no result: {_cause(error)}"
        if self._map_error:
            return Level.ERROR, f"Detections cannot be tracked or placed: {_cause(self._map_error)}"
        if self._capped:
            return Level.WARN, (
                f"More objects are in view than a frame can report: the best {MAX_DETECTIONS} "
                f"at most are kept, or {MAX_TILED_DETECTIONS} of a frame in tiles"
            )
        return None


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, UavExpertsError) else repr(error)


def _scale_values(layout: Layout) -> dict[str, str]:
    values = {
        "scale": f"{layout.scale:.2f}",
        "input": "{}x{}".format(*layout.input_size),
        "tiles": str(layout.tiles),
    }
    if layout.top:
        values["sky_rows"] = str(layout.top)
    if layout.limit:
        values["scale_limit"] = layout.limit
    return values
