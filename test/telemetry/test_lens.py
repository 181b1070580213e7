from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.telemetry.lens import Lens, LensSettings


def calibrated(focal_px=1000.0, **settings):
    lens = Lens(LensSettings(**settings))
    lens.on_camera_info(
        SimpleNamespace(
            width=1280,
            height=1024,
            k=[focal_px, 0, 640, 0, focal_px, 512, 0, 0, 1],
            d=[],
            distortion_model="",
            binning_x=0,
            binning_y=0,
            roi=SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
        )
    )
    return lens


def test_a_calibration_follows_a_resized_image_but_not_a_reshaped_one():
    assert calibrated().camera(1280, 1024) == Camera.centred(1280, 1024, 1000)
    assert calibrated().camera(640, 512) == Camera.centred(640, 512, 500)
    assert calibrated().camera(1280, 720) is None


def test_an_uncalibrated_camera_is_unknown():
    assert calibrated(0.0).camera(1280, 1024) is None
    assert Lens().camera(1280, 1024) is None


def test_a_setting_wins():
    assert calibrated(field_of_view_deg=90).camera(640, 512).focal_px == pytest.approx(320)
    own = Camera.centred(640, 512, 100)
    assert Lens(LensSettings(focal_px=700)).camera(640, 512, own).focal_px == 700


def test_two_settings_for_one_thing_are_refused():
    with pytest.raises(ValidationError, match="not both"):
        LensSettings(focal_px=700, field_of_view_deg=90)
