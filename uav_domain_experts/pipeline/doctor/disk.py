"""Whether there is room for what the nodes write. Nothing is written to find out."""

import os
import shutil
from pathlib import Path

from uav_domain_experts.core.errors import RecordingError
from uav_domain_experts.pipeline.doctor.settings import DoctorSettings
from uav_domain_experts.pipeline.recorder.recording import check_free_space
from uav_domain_experts.pipeline.recorder.settings import MB
from uav_domain_experts.pipeline.status import Level, Status

_LONG_FLIGHT_MINUTES = 30


def check_disk(settings: DoctorSettings, bytes_per_s: float | None) -> Status:
    """`bytes_per_s` is what the recorder would write of this camera."""
    folders = {"output": settings.folder}
    if settings.sightings_folder:
        folders["sightings_folder"] = Path(settings.sightings_folder).expanduser().absolute()
    for setting, folder in folders.items():
        if fault := _fault(folder, settings):
            return Status("disk", Level.ERROR, f"{fault}, or set {setting} to another folder")
    free = shutil.disk_usage(_nearest_existing(settings.folder)).free
    values = {"folder": str(settings.folder), "free_mb": str(free // MB)}
    seen = f"{free / MB / 1024:.1f} GB free for {settings.folder}"
    if not bytes_per_s:
        return Status("disk", Level.OK, seen, values)
    minutes = (free - settings.min_free_mb * MB) / bytes_per_s / 60
    values["recording_minutes"] = f"{minutes:.0f}"
    seen += f", or about {minutes:.0f} minutes of recording"
    if minutes < _LONG_FLIGHT_MINUTES:
        message = f"{seen}. Free some space, or set output to a larger disk"
        return Status("disk", Level.WARN, message, values)
    return Status("disk", Level.OK, seen, values)


def _fault(folder: Path, settings: DoctorSettings) -> str | None:
    existing = _nearest_existing(folder)
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        return f"Cannot write to {folder}. Make {existing} a folder that this user may write"
    try:
        check_free_space(existing, settings)
    except RecordingError as error:
        return f"No room: {error}. Free some space"
    return None


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
