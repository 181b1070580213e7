import io
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.images import compressed_message, difference, file_bytes, picture, raw_message

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import ImageError
from uav_domain_experts.messages.codecs import EncodedImage, encode_image
from uav_domain_experts.messages.images import decode_image, encode_message, read_camera

CHANNELS = {"b": 0, "g": 1, "r": 2, "a": 0}
DEPTHS = [(8, np.uint8), (16, np.dtype("<u2")), (16, np.dtype(">u2"))]


def mosaic(bgr, pattern):
    result = np.empty(bgr.shape[:2], bgr.dtype)
    for index, colour in enumerate(pattern):
        row, column = divmod(index, 2)
        result[row::2, column::2] = bgr[row::2, column::2, CHANNELS[colour]]
    return result


def yuv_planes(bgr):
    height, width = bgr.shape[:2]
    flat = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    return flat[:height], *flat[height:].reshape(2, height // 2, width // 2)


@pytest.mark.parametrize("padding", [0, 1, 16])
@pytest.mark.parametrize(("bits", "dtype"), DEPTHS)
@pytest.mark.parametrize("order", ["rgb", "bgr", "rgba", "bgra", "mono"])
def test_plain_encodings_decode_exactly(order, bits, dtype, padding):
    expected = picture(channels=1 if order == "mono" else 3, dtype=np.dtype(f"u{bits // 8}"))
    sent = expected if order == "mono" else expected[..., [CHANNELS[c] for c in order]]
    image = decode_image(raw_message(sent.astype(dtype), f"{order}{bits}", padding))
    assert image.dtype == expected.dtype
    np.testing.assert_array_equal(image, expected)


@pytest.mark.parametrize(("bits", "dtype"), DEPTHS)
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_mosaics_keep_their_colours(pattern, bits, dtype):
    expected = picture(dtype=np.dtype(f"u{bits // 8}"))
    message = raw_message(mosaic(expected, pattern).astype(dtype), f"bayer_{pattern}{bits}", 3)
    assert difference(decode_image(message), expected) < 2**bits / 200


@pytest.mark.parametrize("encoding", ["yuv422", "uyvy", "yuv422_yuy2", "yuyv"])
def test_packed_yuv(encoding):
    y, u, v = yuv_planes(picture())
    chroma = np.dstack([u, v]).reshape(16, 48).repeat(2, axis=0)
    packed = np.dstack([chroma, y] if encoding in ("yuv422", "uyvy") else [y, chroma])
    assert difference(decode_image(raw_message(packed, encoding, 4)), picture()) < 3


@pytest.mark.parametrize(("padding", "step"), [(0, 48), (16, 64), (0, 72), (0, 96)])
@pytest.mark.parametrize("encoding", ["nv12", "nv21"])
def test_planar_yuv_whatever_the_driver_calls_its_step(encoding, padding, step):
    y, u, v = yuv_planes(picture())
    planes = np.vstack([y, np.dstack([u, v] if encoding == "nv12" else [v, u]).reshape(16, 48)])
    message = raw_message(planes, encoding, padding, height=32, step=step)
    assert difference(decode_image(message), picture()) < 3


@pytest.fixture
def bridge(monkeypatch):
    """cv_bridge takes a type's code apart as OpenCV 4 does. OpenCV 5 has more bits of depth."""
    cv_bridge = pytest.importorskip("cv_bridge", exc_type=ImportError)
    macros, depths = "cv_bridge.boost.cv_bridge_boost", cv2.CV_8UC2 - cv2.CV_8UC1
    if depths != 8:
        monkeypatch.setattr(f"{macros}.CV_MAT_CNWrap", lambda code: code // depths + 1)
        monkeypatch.setattr(f"{macros}.CV_MAT_DEPTHWrap", lambda code: code % depths)
    return cv_bridge.CvBridge()


@pytest.mark.parametrize(
    ("encoding", "channels", "dtype", "wanted"),
    [
        *[(name, 3, np.uint8, "bgr8") for name in ("rgb8", "bgr8")],
        *[(name, 4, np.uint8, "bgr8") for name in ("rgba8", "bgra8")],
        *[(f"bayer_{name}8", 1, np.uint8, "bgr8") for name in ("rggb", "bggr", "gbrg")],
        ("mono8", 1, np.uint8, "passthrough"),
        ("mono16", 1, np.uint16, "passthrough"),
        ("bgr16", 3, np.uint16, "passthrough"),
        ("8UC1", 1, np.uint8, "passthrough"),
        ("8UC3", 3, np.uint8, "passthrough"),
    ],
)
def test_real_messages_decode_as_cv_bridge_does(bridge, encoding, channels, dtype, wanted):
    from sensor_msgs.msg import Image

    pixels = picture(channels=channels, dtype=dtype)
    message = Image(
        height=32, width=48, encoding=encoding, step=pixels[0].nbytes, data=pixels.tobytes()
    )
    np.testing.assert_array_equal(decode_image(message), bridge.imgmsg_to_cv2(message, wanted))


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_real_compressed_messages_decode_as_cv_bridge_does(bridge, suffix):
    from sensor_msgs.msg import CompressedImage

    message = CompressedImage(format="rgb8; compressed bgr8", data=file_bytes(picture(), suffix))
    np.testing.assert_array_equal(decode_image(message), bridge.compressed_imgmsg_to_cv2(message))


@pytest.mark.parametrize(
    ("encoding", "channels", "dtype", "padding"),
    [("mono8", 1, np.uint8, 7), ("bgr8", 3, np.uint8, 7), ("16UC1", 1, np.uint16, 0)],
)
def test_nothing_is_copied_that_needs_no_conversion(encoding, channels, dtype, padding):
    message = raw_message(picture(channels=channels, dtype=dtype), encoding, padding)
    assert np.shares_memory(decode_image(message), message.data)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"encoding": "32FC1"}, "'32FC1' is not supported"),
        ({"encoding": "nv24"}, "'nv24' is not supported"),
        ({"width": 0}, "empty: 0x32"),
        ({"height": 33}, "needs 4752 bytes, found 4608"),
        ({"step": 48}, "step of 144 bytes or more, found 48"),
        ({"width": 2**31, "height": 2**31}, "past the limit"),
        ({"encoding": "yuyv", "width": 47}, "cannot have the size 47x32"),
        ({"encoding": "nv12", "height": 5}, "even height"),
    ],
)
def test_bad_raw_frames_are_refused_with_their_cause(overrides, cause):
    message = raw_message(picture(), "bgr8")
    vars(message).update(overrides)
    with pytest.raises(ImageError, match=cause):
        decode_image(message)


@given(
    st.sampled_from(["rgb8", "mono16", "bayer_grbg16", "yuyv", "nv21", "rgba16"]),
    *[st.integers(0, limit) for limit in (6, 6, 50, 300)],
)
def test_any_geometry_decodes_to_its_size_or_is_refused(encoding, width, height, step, length):
    sizes = {"width": width, "height": height, "step": step, "data": bytes(length)}
    try:
        image = decode_image(raw_message(picture(), encoding, **sizes))
    except ImageError:
        return
    assert image.shape[:2] == (height, width)


def test_png_keeps_16_bits_and_is_demosaiced():
    counts = picture(channels=1, dtype=np.uint16)
    message = compressed_message(file_bytes(counts, ".png"), "mono16; png compressed ")
    np.testing.assert_array_equal(decode_image(message), counts)

    data = file_bytes(mosaic(picture(), "grbg"), ".png")
    message = compressed_message(data, "bayer_grbg8; png compressed ")
    assert difference(decode_image(message), picture()) < 2
    np.testing.assert_array_equal(encode_message(message).decode(), decode_image(message))


def test_a_jpeg_may_be_padded_or_truly_mid_grey():
    padded = compressed_message(file_bytes(picture()) + bytes(1000))
    assert difference(decode_image(padded), picture()) < 3
    grey = np.full((40, 50), 128, np.uint8)
    np.testing.assert_array_equal(decode_image(compressed_message(file_bytes(grey))), grey)


NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
JPEG, PNG = file_bytes(NOISE), file_bytes(NOISE, ".png")
SIZE_AT = JPEG.index(b"\xff\xc0") + 5


@pytest.mark.parametrize(
    ("data", "format", "cause"),
    [
        (b"", "jpeg", "expected a JPEG or PNG"),
        (b"\0\0\0\1gBBB", "h264", "'h264'"),
        (file_bytes(NOISE, ".tiff"), "rgb8; tiff compressed ", "tiff"),
        (bytes(12) + PNG, "16UC1; compressedDepth png", "compressedDepth"),
        (JPEG[:50], "jpeg", "cut short"),
        (JPEG[:2000], "jpeg", "cut short"),
        (JPEG[:2000] + JPEG[-2:], "jpeg", "part of its picture is missing"),
        (JPEG[:SIZE_AT] + b"\xff" * 4 + JPEG[SIZE_AT + 4 :], "jpeg", "past the limit"),
        (PNG[:2000], "png", "cut short"),
        (PNG[:2000] + PNG[-12:], "png", "corrupt"),
        (PNG[:16] + struct.pack(">II", 20000, 20000) + PNG[24:], "png", "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_compressed_frames_are_refused_with_their_cause(data, format, cause):
    with pytest.raises(ImageError, match=cause):
        decode_image(compressed_message(data, format))


def test_encoding_keeps_compressed_bytes_and_16_bit_counts():
    kept = encode_message(compressed_message(JPEG))
    assert (bytes(kept.data), kept.suffix, kept.width, kept.height) == (JPEG, ".jpg", 64, 64)
    counts = np.random.default_rng(0).integers(0, 2**16, (20, 30), np.uint16)
    np.testing.assert_array_equal(encode_message(raw_message(counts, "mono16")).decode(), counts)
    colour = encode_message(raw_message(picture()[..., ::-1], "rgb8"))
    assert colour.format == "jpeg"
    assert difference(colour.decode(), picture()) < 3


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".webp", ".bmp"])
def test_a_file_gives_its_format_and_size_before_it_is_decoded(suffix):
    encoded = EncodedImage.from_bytes(file_bytes(picture(), suffix))
    assert (encoded.suffix, encoded.width, encoded.height) == (suffix, 48, 32)
    assert difference(encoded.decode(), picture()) < 3
    with pytest.raises(ImageError):
        EncodedImage.from_bytes(encoded.data[:10])


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([(), (3,)]), st.sampled_from("BH"))
def test_our_png_is_lossless_and_passes_another_library_s_checks(height, width, channels, dtype):
    assume(height * width > 1)  # OpenCV 4.5.4 takes no colour image of one pixel.
    shape = (height, 2 * width, *channels)
    image = np.random.default_rng(0).integers(0, 2**16, shape).astype(dtype)[:, ::2]
    encoded = encode_image(image, lossless=True)
    np.testing.assert_array_equal(encoded.decode(), image, strict=True)
    PIL.Image.open(io.BytesIO(encoded.data)).verify()


def camera_info(fx=1000.0, binning=0, roi=(0, 0, 0, 0)):
    return SimpleNamespace(
        width=1920,
        height=1080,
        k=np.array([fx, 0, 960, 0, 1010, 540, 0, 0, 1]),
        d=[0.1, 0.2],
        distortion_model="plumb_bob",
        binning_x=binning,
        binning_y=binning,
        roi=SimpleNamespace(x_offset=roi[0], y_offset=roi[1], width=roi[2], height=roi[3]),
    )


def test_camera_info_describes_the_published_image():
    lens = ("plumb_bob", (0.1, 0.2))
    assert read_camera(camera_info()) == Camera(1920, 1080, 1000, 1010, 960, 540, *lens)
    cropped = camera_info(binning=2, roi=(100, 40, 800, 600))
    assert read_camera(cropped) == Camera(400, 300, 500, 505, 430, 250, *lens)


@pytest.mark.parametrize("fx", [0.0, -1.0, float("nan"), float("inf")])
def test_an_uncalibrated_camera_is_unknown(fx):
    assert read_camera(camera_info(fx)) is None
