import pytest

from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.sources.parameters import read_settings
from uav_domain_experts.telemetry.settings import TelemetrySettings

FILE = "/**:\n  ros__parameters:\n    Mount: FIXED\n    mount_pitch_deg: 45\n    model: thermal\n"


def test_assignments_overrule_the_file_and_other_parameters_are_passed_over(tmp_path):
    (tmp_path / "drone.yaml").write_text(FILE, "utf-8-sig")
    settings = read_settings(TelemetrySettings, tmp_path / "drone.yaml", ["mount_pitch_deg:=60"])
    assert settings == TelemetrySettings(mount="fixed", mount_pitch_deg=60)


def test_two_nodes_may_spell_one_value_differently(tmp_path):
    other = "b:\n  ros__parameters: {mount: fixed, mount_pitch_deg: 45.0}"
    (tmp_path / "drone.yaml").write_text(FILE + other)
    assert read_settings(TelemetrySettings, tmp_path / "drone.yaml").mount_pitch_deg == 45


@pytest.mark.parametrize(
    ("text", "assignment", "cause"),
    [
        (FILE, "mount_pich_deg=1", "try mount_pitch_deg"),
        (FILE, "mount", "NAME=VALUE"),
        (FILE, "mount_pitch_deg=999", "mount_pitch_deg"),
        ("mount: fixed", "light=day", "no ros__parameters"),
        ("a: [", "light=day", "not valid YAML"),
        (FILE + "b:\n  ros__parameters: {mount: gimbal}", "light=day", "different values"),
    ],
)
def test_mistakes_are_named(tmp_path, text, assignment, cause):
    (tmp_path / "drone.yaml").write_text(text)
    with pytest.raises(UavExpertsError, match=cause):
        read_settings(TelemetrySettings, tmp_path / "drone.yaml", [assignment])
