"""What our COCO and labelme files say about a frame beyond its boxes."""

import math
from dataclasses import asdict, replace

from pydantic import TypeAdapter

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.domains import EVERYWHERE, Domain
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.datasets.formats.common import Fields
from uav_domain_experts.datasets.records import SPLITS, Record
from uav_domain_experts.datasets.schema import Int64

_STATE = TypeAdapter(FlightState)
_CAMERA = TypeAdapter(Camera)


class FrameFacts(Fields):
    """Other tools use some of these keys in their own way, so those are only loosely typed."""

    meta: object = None
    flight: str | None = None
    day: str | None = None
    split: str | None = None
    stamp_ns: Int64 | None = None
    camera: object = None
    provenance: dict[str, Provenance] | None = None
    label_domain: Domain = EVERYWHERE

    @property
    def meta_fields(self) -> dict[str, object]:
        """Python and pandas write what is unknown as NaN."""
        given = self.meta if isinstance(self.meta, dict) else {}
        return {
            key.strip().lower(): value
            for key, value in given.items()
            if not (isinstance(value, float) and math.isnan(value))
        }

    def applied_to(self, record: Record) -> Record:
        """Raises `ValueError`."""
        state = _STATE.validate_python(self.meta_fields)
        if abs(state.latitude_deg or 0) > 90 or abs(state.longitude_deg or 0) > 180:
            raise ValueError(f"{state.latitude_deg}, {state.longitude_deg} is no place on Earth")
        if not 0 <= (state.utc_ns or 0) < 2**63:
            raise ValueError(f"utc_ns is {state.utc_ns}, and not nanoseconds since 1970")
        known = [name for name, value in asdict(state).items() if value is not None]
        credited = {name: Provenance("meta") for name in known if name != "altitude_reference"}
        has_lens = isinstance(self.camera, dict) and "fx_px" in self.camera
        return replace(
            record,
            flight=self.flight or record.flight,
            day=self.day,
            split=next((s for s in SPLITS if s == (self.split or "").lower()), record.split),
            stamp_ns=self.stamp_ns,
            state=state,
            provenance=self.provenance or credited,
            camera=_CAMERA.validate_python(self.camera) if has_lens else None,
            label_domain=self.label_domain,
        )


def facts_of(record: Record) -> dict[str, object]:
    """`meta` has every field of a `FlightState`, with `null` for what is unknown."""
    facts = {
        "flight": record.flight,
        "day": record.day,
        "split": record.split,
        "stamp_ns": record.stamp_ns,
        "meta": asdict(record.state),
        "provenance": {name: asdict(each) for name, each in record.provenance.items()} or None,
        "camera": record.camera and asdict(record.camera),
        "label_domain": asdict(record.label_domain) if record.label_domain.axis_count else None,
    }
    return {name: value for name, value in facts.items() if value is not None}
