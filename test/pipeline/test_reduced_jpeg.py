import cv2
import numpy as np
import pytest
from support.blob_model import FOCAL_PX, blob_image, write_blob_bundle
from support.telemetry import altitude, feed, ns

from uav_domain_experts import Detector
from uav_domain_experts.core.drawing import annotate
from uav_domain_experts.core.errors import ImageError, SettingError, WrongCameraError
from uav_domain_experts.core.pixels import to_bgr
from uav_domain_experts.inference.manifest import ImageInput
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.pipeline.flight import FlightPipeline, PipelineSettings
from uav_domain_experts.sources.mavros_messages import camera_messages


@pytest.fixture(scope="module")
def detector(blob_bundle):
    return Detector.load(blob_bundle, threads=1)


def enlarged(zoom):
    return cv2.resize(blob_image((3, 4)), None, None, zoom, zoom, cv2.INTER_NEAREST)


def message(image, lossless=False):
    (sent,) = camera_messages(encode_image(image, lossless=lossless), None, ns(0))
    return deserialise(sent.data, sent.type)


def process(detector, image, **options):
    return FlightPipeline(detector).process(message(image, **options), ns(0))


@pytest.mark.parametrize("form", [np.asarray, to_bgr])
@pytest.mark.parametrize(("zoom", "factor"), [(1, 1), (1.5, 1), (2, 2), (3, 2), (4, 4)])
def test_boxes_and_drawings_are_in_the_pixels_that_were_sent(detector, form, zoom, factor):
    image = form(enlarged(zoom))
    result = process(detector, image)
    assert result.frame.image.shape == image[::factor, ::factor].shape
    assert result.detections.xyxy.tolist() == [[48 * zoom, 64 * zoom, 64 * zoom, 80 * zoom]]
    drawn = annotate(result.frame, result.detections, detector.class_names)
    assert drawn.shape[:2] == image.shape[:2]


def test_an_odd_size_and_a_png_are_decoded_in_full(detector):
    odd = np.pad(enlarged(2), ((0, 0), (0, 1)))
    assert process(detector, odd).frame.image.shape == odd.shape
    assert process(detector, enlarged(2), lossless=True).frame.image.shape == (1024, 1280)


def test_a_model_that_declares_another_resampling_gets_it(tmp_path):
    spec = ImageInput(width=640, height=512, channels="grey", resampling="antialiased")
    detector = Detector.load(write_blob_bundle(tmp_path / "model", image=spec), threads=1)
    assert process(detector, enlarged(2)).frame.reduction is None


def test_a_frame_that_needs_tiles_keeps_its_pixels(detector):
    image = np.tile(blob_image((3, 4)), (2, 2))
    pipeline = FlightPipeline(detector, PipelineSettings(focal_px=FOCAL_PX))
    feed(pipeline.telemetry, 0, altitude(120))
    result = pipeline.process(message(image), ns(0))
    assert result.frame.reduction is None
    assert result.layout.tiles


def test_colour_and_lost_bytes_are_still_refused(detector):
    with pytest.raises(WrongCameraError):
        process(detector, to_bgr(enlarged(4)) * np.uint8([1, 0, 1]))
    holed = message(enlarged(4))
    holed.data = np.concatenate([holed.data[: len(holed.data) // 2], holed.data[-2:]])
    with pytest.raises(ImageError, match="part of its picture is missing"):
        FlightPipeline(detector).process(holed, ns(0))


def test_a_layout_takes_no_image_with_too_few_pixels(detector):
    layout = detector.layout((1024, 1280), None)
    with pytest.raises(SettingError, match="the layout is for 1280x1024"):
        detector.detect(blob_image()[::2, ::2], layout=layout)


def test_pixels_decoded_ahead_are_used_only_at_the_size_that_is_needed(detector):
    pipeline, large = FlightPipeline(detector), message(enlarged(2))
    pipeline.process(large, ns(0))
    ahead = pipeline.decode_ahead(large)
    assert pipeline.process(large, ns(1), ahead).frame.image is ahead.image

    small = message(enlarged(1))
    result = pipeline.process(small, ns(2), pipeline.decode_ahead(small))
    assert result.frame.image.shape == (512, 640)
