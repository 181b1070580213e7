"""Keeping a folder's GeoJSON, KML and crops up to date, so that a power cut leaves them whole."""

from pathlib import Path
from typing import NamedTuple

from uav_domain_experts.core.files import replace_durably
from uav_domain_experts.sightings import geojson, kml
from uav_domain_experts.sightings.register import Sighting
from uav_domain_experts.sightings.survey import Chart


class _Written(NamedTuple):
    sighting: Sighting
    feature: str
    placemark: str


class ChartFiles:
    """The first sheet is `sightings.geojson` and `sightings.kml`, and the next `sightings-2`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: dict[int, _Written] = {}

    def write(self, chart: Chart) -> None:
        """Crops go first, so that no map names one that is missing. Raises `OSError`."""
        written = self._written = {s.id: self._entry(s, chart) for s in chart.sightings}
        searched = chart.searched.polygons()
        stem = "sightings" if chart.sheet == 1 else f"sightings-{chart.sheet}"
        documents = {
            "geojson": geojson.document(chart, (e.feature for e in written.values()), searched),
            "kml": kml.document(chart, (e.placemark for e in written.values()), searched),
        }
        for suffix, text in documents.items():
            replace_durably(self.folder / f"{stem}.{suffix}", text.encode())

    def _entry(self, sighting: Sighting, chart: Chart) -> _Written:
        """Most sightings are as they were, and are not worked on again."""
        before = self._written.get(sighting.id)
        if before and before.sighting is sighting:
            return before
        crop = sighting.evidence.crop
        if not (before and before.sighting.evidence.crop is crop):
            replace_durably(self.folder / geojson.crop_name(sighting), crop.jpeg)
        origin = chart.origin
        return _Written(
            sighting, geojson.feature(sighting, origin), kml.placemark(sighting, origin)
        )
