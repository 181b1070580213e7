import numpy as np
import pytest
from support.images import picture

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.drawing import annotate, class_colour, describe
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.frame import Frame

FOUND = Detections(np.float32([[50, 60, 90, 100]]), np.float32([0.9]), np.int64([1]), "low")


@pytest.mark.parametrize(("channels", "dtype"), [(1, np.uint8), (1, np.uint16), (3, np.uint8)])
def test_a_box_is_drawn_on_a_copy(channels, dtype):
    image = picture(128, 160, channels, dtype)
    image.flags.writeable = False
    drawn = annotate(Frame(image), FOUND, ["person", "car"])
    assert (drawn.shape, drawn.dtype) == ((128, 160, 3), np.uint8)
    assert tuple(drawn[80, 50]) == tuple(drawn[100, 70]) == class_colour(1)
    assert tuple(drawn[80, 70]) != class_colour(1)


def test_the_banner_changes_with_the_expert_and_the_state():
    image = picture(128, 640)
    plain = annotate(Frame(image), Detections.empty(), [])
    assert (annotate(Frame(image), Detections.empty("low"), []) != plain).any()
    assert (annotate(Frame(image, state=FlightState(80)), Detections.empty(), []) != plain).any()


def test_boxes_outside_a_tiny_image_do_no_harm():
    assert annotate(Frame(picture(2, 3)), FOUND, ["person", "car"]).shape == (2, 3, 3)


def test_unknown_is_not_shown_as_zero():
    assert describe(FlightState(0, 60, False)) == "0 m, pitch 60 deg, day"
    assert describe(FlightState()) == "? m, pitch ? deg, light ?"
