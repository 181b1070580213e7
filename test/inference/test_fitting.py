"""The ways of fitting a frame to the input that other people's models need."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from uav_domain_experts.inference.manifest import ImageInput
from uav_domain_experts.inference.preprocess import Placement, fit


def spec(**changes):
    return ImageInput(**{"width": 640, "height": 640, "channels": "rgb"} | changes)


@pytest.mark.parametrize(
    ("changes", "size", "input_size", "origin"),
    [
        ({}, (640, 360), (640, 640), (0, 0)),
        ({"fit": "centre"}, (640, 360), (640, 640), (0, 140)),
        ({"fit": "centre", "size_step": 32}, (640, 360), (640, 384), (0, 12)),
        ({"size_step": 1}, (640, 360), (640, 360), (0, 0)),
        ({"fit": "stretch"}, (640, 640), (640, 640), (0, 0)),
    ],
)
def test_where_a_1080p_frame_lies(changes, size, input_size, origin):
    placement = Placement.of((1080, 1920, 3), spec(**changes))
    assert (placement.size, placement.input_size, placement.origin) == (size, input_size, origin)


@given(
    st.integers(1, 300),
    st.integers(1, 300),
    st.sampled_from(["corner", "centre", "stretch"]),
    st.sampled_from([None, 1, 32]),
    st.sampled_from(["halving", "bilinear", "antialiased"]),
    st.sampled_from([(), (3,)]),
)
def test_boxes_and_pixels_land_in_the_same_place(width, height, how, step, resampling, depth):
    image = spec(width=96, height=64, fit=how, size_step=step, resampling=resampling, pad_level=0)
    placement = Placement.of((height, width), image)
    planes = fit(np.full((height, width, *depth), 255, np.uint8), placement, image)
    whole = np.array([[0, 0, width, height]], np.float32)
    rows, columns = np.nonzero(planes[0])
    lit = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert planes.shape == (3, *placement.input_size[::-1])
    assert placement.to_input(whole)[0] == pytest.approx(lit, abs=1e-3)
    assert placement.to_source(placement.to_input(whole)) == pytest.approx(whole, abs=1e-2)


@pytest.mark.parametrize("shape", [(131, 187, 3), (50, 65, 3), (48, 99, 3), (20, 30, 3)])
def test_resampling_is_that_of_the_library_it_names(shape):
    frame = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    rgb = frame[..., ::-1]
    batch = torch.from_numpy(rgb.copy()).permute(2, 0, 1)[None]
    smooth = torch.nn.functional.interpolate(batch, (48, 64), mode="bilinear", antialias=True)
    smooth = smooth[0].permute(1, 2, 0)
    for resampling, wanted in (("bilinear", cv2.resize(rgb, (64, 48))), ("antialiased", smooth)):
        image = spec(width=64, height=48, fit="stretch", resampling=resampling)
        planes = fit(frame, Placement.of(shape, image), image)
        assert np.array_equal(planes.transpose(1, 2, 0), wanted)


def test_the_size_must_suit_its_step():
    with pytest.raises(ValidationError, match="multiples of size_step"):
        spec(height=360, size_step=32)
