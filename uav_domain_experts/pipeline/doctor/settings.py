"""What the doctor is told: the nodes' parameters, and their launch arguments."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from uav_domain_experts.pipeline.live import LiveSettings
from uav_domain_experts.pipeline.recorder.settings import RecorderSettings
from uav_domain_experts.sources.parameters import read_settings

_PARAMS_FILE = "params_file"


class DoctorSettings(LiveSettings, RecorderSettings):
    image: str = Field(default="image", min_length=1)
    camera_info: str = Field(default="camera_info", min_length=1)
    namespace: str = ""
    use_sim_time: bool = False


def read_doctor_settings(files: Sequence[Path], assignments: Sequence[str]) -> DoctorSettings:
    """Among the assignments, `params_file:=FILE` is one more file, as it is to `ros2 launch`."""
    named, others = [], []
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if name.removesuffix(":") == _PARAMS_FILE:
            named.append(Path(value).expanduser())
        else:
            others.append(assignment)
    return read_settings(DoctorSettings, [*files, *named], others)
