"""Saving and showing the chart on a thread of its own, so that no frame waits for a disk."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from uav_domain_experts.core.validation import Section
from uav_domain_experts.pipeline.naming import numbered, time_label
from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.sightings.files import ChartFiles
from uav_domain_experts.sightings.survey import Chart, Survey

_EVERY_S = 0.5
_REST_PER_WORK = 10
"""A large chart is saved less often, so that this thread stays a small load."""
_MOST_UNSAVED_SHEETS = 4


class ChartSettings(Section):
    """Where the live node's sightings go."""

    sightings_folder: str = Field(
        default="~/uav_sightings",
        description="Gets a folder of GeoJSON, KML and crops for each flight. Empty writes none.",
    )
    sightings_frame: str = Field(
        default="sightings", min_length=1, description="The frame_id of the local frame."
    )
    send_status_text: bool = Field(
        default=False, description="Tell the ground station of each new sighting."
    )
    status_text_every_s: float = Field(
        default=2.0, ge=1.0, le=3600.0, description="The least time between two status texts."
    )
    allow_gimbal_pointing: bool = Field(
        default=False, description="Let the look_at_sighting service point the gimbal."
    )
    look_at_id: int = Field(
        default=0, ge=0, description="The sighting that look_at_sighting picks. 0 is the newest."
    )


class Charting:
    """Takes a survey's charts. `show` gets the latest again and again, whether or not it changed.

    The flight's folder is made when there is something to put in it, and its name ends in `label`.
    """

    def __init__(
        self,
        survey: Survey,
        settings: ChartSettings,
        show: Callable[[Chart], None],
        label: str = "",
    ) -> None:
        self._survey, self._show, self._label = survey, show, label
        self._home = settings.sightings_folder
        self._files: ChartFiles | None = None
        self._unsaved: dict[int, Chart] = {}
        self._problems: dict[str, str] = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()
        survey.on_chart = self._offer
        self._thread = threading.Thread(target=self._work, name="charting", daemon=True)
        self._thread.start()

    def status(self, *, expects_telemetry: bool) -> Status:
        chart, view = self._survey.chart, self._survey.view
        values = {name: str(count) for name, count in chart.counts.items()} if chart else {}
        if self._files:
            values["folder"] = str(self._files.folder)
        if problems := list(self._problems.values()):
            return Status("map", Level.ERROR, problems[0], values)
        if view and (lack := view.lacks()):
            level = Level.WARN if expects_telemetry else Level.OK
            return Status("map", level, f"Detections get no position: {lack}", values)
        return Status("map", Level.OK, f"sightings: {chart.summary if chart else 'none'}", values)

    def close(self) -> None:
        """Call this after the last frame. It waits until everything is saved."""
        self._survey.settle()
        self._closing.set()
        self._thread.join()

    def _offer(self, chart: Chart) -> None:
        if self._home:
            with self._lock:
                self._unsaved[chart.sheet] = chart
                self._unsaved.pop(chart.sheet - _MOST_UNSAVED_SHEETS, None)

    def _work(self) -> None:
        rest_s, last = _EVERY_S, False
        while not last:
            last, started = self._closing.wait(rest_s), time.thread_time()
            self._attempt("shown", self._show_latest)
            self._attempt("saved", self._save)
            rest_s = max(_EVERY_S, _REST_PER_WORK * (time.thread_time() - started))

    def _attempt(self, done: str, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:  # A full disk must not stop the topics, and is tried again.
            cause = error.strerror if isinstance(error, OSError) else repr(error)
            where = f" in {self._home}" if done == "saved" else ""
            self._problems[done] = f"Sightings cannot be {done}{where}: {cause}"
        else:
            self._problems.pop(done, None)

    def _show_latest(self) -> None:
        if chart := self._survey.chart:
            self._show(chart)

    def _save(self) -> None:
        with self._lock:
            charts = list(self._unsaved.values())
        for chart in charts:
            self._files = self._files or ChartFiles(self._new_folder())
            self._files.write(chart)
            with self._lock:
                if self._unsaved.get(chart.sheet) is chart:
                    del self._unsaved[chart.sheet]

    def _new_folder(self) -> Path:
        """Never an earlier flight's, or another camera's, whatever the clock says."""
        view = self._survey.view
        stem = f"{time_label(view.state.utc_ns if view else None)}-{self._label}".rstrip("-")
        home = Path(self._home).expanduser().absolute()
        home.mkdir(parents=True, exist_ok=True)
        return next(home / name for name in numbered(stem) if _claim(home / name))


def _claim(folder: Path) -> bool:
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True
