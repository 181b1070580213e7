import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp
from support.rays import camera_rays

from uav_domain_experts.core import geometry
from uav_domain_experts.core.camera import Camera

quaternions = st.integers(0, 10**6).map(
    lambda seed: geometry.normalised(*np.random.default_rng(seed).normal(size=4))
)


def same_rotation(ours, theirs):
    return np.allclose(geometry.rotation_matrix(ours), theirs.as_matrix(), atol=1e-6)


@given(quaternions, quaternions, st.floats(0, 1))
def test_composing_and_slerp_agree_with_scipy(a, b, fraction):
    both = Rotation.from_quat([a, b])
    assert same_rotation(geometry.compose(a, b), both[0] * both[1])
    assert same_rotation(geometry.slerp(a, b, fraction), Slerp([0, 1], both)(fraction))


@given(quaternions)
def test_slerp_between_two_spellings_of_one_rotation_stays_there(a):
    negated = tuple(-part for part in a)
    assert same_rotation(geometry.slerp(a, negated, 0.5), Rotation.from_quat(a))


@given(st.floats(-180, 180), st.floats(-89, 89), st.floats(-179, 179))
def test_euler_angles_are_an_aircrafts(roll, pitch, yaw):
    airframe = geometry.from_euler(roll, pitch, yaw)
    assert same_rotation(airframe, Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True))
    assert geometry.yaw_deg(airframe) == pytest.approx(yaw, abs=1e-6)
    upright = math.cos(math.radians(roll)) * math.cos(math.radians(pitch))
    assert geometry.tilt_cosine(airframe) == pytest.approx(upright, abs=1e-9)


@given(quaternions)
def test_ros_axes_are_swapped_on_both_sides(q):
    world, body = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]]), np.diag([1, -1, -1])
    expected = Rotation.from_matrix(world @ Rotation.from_quat(q).as_matrix() @ body)
    swapped = geometry.swap_ros_axes(q)
    assert same_rotation(swapped, expected)
    assert same_rotation(geometry.swap_ros_axes(swapped), Rotation.from_quat(q))


@given(st.floats(-60, 60), st.floats(-25, 25), st.floats(1, 359))
def test_camera_angles_round_trip(pitch, roll, heading):
    orientation = geometry.camera_orientation(pitch, roll, heading)
    assert geometry.camera_angles(orientation) == pytest.approx((pitch, roll, heading), abs=1e-6)


def test_positive_roll_lowers_the_right_of_the_image():
    right_down = geometry.rotation_matrix(geometry.camera_orientation(0, 10, 0))[2, 1]
    assert right_down == pytest.approx(math.sin(math.radians(10)))


@pytest.mark.parametrize("numbers", [(0, 0, 0, 0), (math.nan, 0, 0, 1), (math.inf, 0, 0, 1)])
def test_numbers_that_are_no_rotation(numbers):
    assert geometry.normalised(*numbers) is None


def test_rays_at_and_above_the_horizon_meet_no_ground():
    camera = Camera.centred(640, 480, 500)
    pixels = [(320, 0), (320, 240), (320, 340)]
    rays = camera_rays(camera, geometry.camera_orientation(0), pixels)
    offsets = geometry.ground_offsets_m(rays, 20)
    assert np.isnan(offsets[:2]).all()
    assert offsets[2] == pytest.approx((100, 0))
