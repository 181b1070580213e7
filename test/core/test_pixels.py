import numpy as np
import pytest

from uav_domain_experts.core.pixels import is_colour, is_flat, to_bgr, to_uint8


def scene(offset=7000, gain=1):
    return (offset + gain * np.tile(np.linspace(0, 1000, 640), (512, 1))).astype(np.uint16)


@pytest.mark.parametrize(("offset", "gain"), [(7000, 1), (29000, 4), (0, 60)])
def test_sixteen_bits_fill_the_range_whatever_their_unit(offset, gain):
    levels = to_uint8(scene(offset, gain))
    assert levels.dtype == np.uint8
    np.testing.assert_allclose(levels[0], np.linspace(0, 255, 640), atol=3)


def test_hot_and_dead_pixels_leave_the_rest_as_it_was():
    damaged = scene()
    damaged[::40, ::40], damaged[20::40, 20::40] = 65535, 0
    np.testing.assert_allclose(to_uint8(damaged)[1], to_uint8(scene())[1], atol=1)


def test_a_lone_warm_body_keeps_its_shading():
    field = np.random.default_rng(0).normal(7000, 20, (512, 640)).astype(np.uint16)
    field[100:106, 100:108], field[106:116, 100:108] = 7300, 7200
    levels = to_uint8(field).astype(int)
    assert levels[103, 104] - 50 > levels[110, 104] > np.median(levels) + 100


def test_a_small_fire_does_not_black_out_the_scene():
    burning = scene()
    burning[10:20, 10:20] = 60000
    assert np.ptp(to_uint8(burning)[300]) > 80


def test_grey_with_a_coloured_overlay_is_not_colour():
    image = to_bgr(to_uint8(scene()))
    image[:40] = (0, 255, 0)
    assert not is_colour(image)
    image[..., 0] //= 2
    assert is_colour(image)


def test_one_different_pixel_is_not_flat():
    image = np.full((512, 640), 128, np.uint8)
    assert is_flat(image)
    image[3, 5] = 129
    assert not is_flat(image)
