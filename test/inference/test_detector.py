import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from support.blob_model import FOCAL_PX, SCORES, blob_image, write_blob_bundle

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.errors import ImageError, ModelError, SettingError, WrongCameraError
from uav_domain_experts.core.pixels import is_colour
from uav_domain_experts.inference.backends import choice
from uav_domain_experts.inference.decode import MAX_DETECTIONS

BOX = [48, 64, 64, 80]
IMAGE = blob_image((3, 4))


@pytest.fixture(scope="module", params=["openvino", "onnxruntime"])
def detector(request, blob_bundle):
    pytest.importorskip(f"uav_domain_experts.inference.backends.{request.param}")
    return Detector.load(blob_bundle, backend=request.param)


@pytest.mark.parametrize(
    ("state", "focal_px", "expert"),
    [
        (None, None, "generalist"),
        (FlightState(60), None, "under80m"),
        (FlightState(100, night=np.True_), None, "from80m+night"),
        (FlightState(60), FOCAL_PX / 2, "from80m"),
        (FlightState(100), FOCAL_PX * 2, "under80m"),
        (FlightState(60), 0, "under80m"),
        (FlightState(15), None, "generalist"),
        (FlightState(500, night=True), None, "generalist"),
        (FlightState(float("nan")), None, "generalist"),
    ],
)
def test_the_head_that_is_named_is_the_one_that_ran(detector, state, focal_px, expert):
    found = detector.detect(IMAGE, state, focal_px=focal_px)
    assert found.expert == expert
    assert found.scores == pytest.approx([SCORES[expert]], abs=1e-4)
    assert (found.xyxy.tolist(), found.class_ids.tolist()) == ([BOX], [0])


def test_an_expert_can_be_picked_by_hand(detector):
    found = detector.detect(IMAGE, FlightState(60), expert="from80m")
    assert found.scores == pytest.approx([SCORES["from80m"]], abs=1e-4)
    with pytest.raises(SettingError, match="choose from generalist, under80m"):
        detector.detect(IMAGE, expert="high")


@pytest.mark.parametrize("zoom", [2, 4])
def test_boxes_and_the_lens_are_in_the_source_images_pixels(detector, zoom):
    wide = cv2.resize(IMAGE[:300], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
    found = detector.detect(wide, FlightState(70), focal_px=FOCAL_PX * zoom)
    assert (found.xyxy.tolist(), found.expert) == ([[zoom * edge for edge in BOX]], "under80m")


@pytest.mark.parametrize(
    "image",
    [
        np.dstack([IMAGE] * 3),
        IMAGE[..., None],
        np.asfortranarray(IMAGE),
        np.dstack([IMAGE] * 4)[..., :3],
        np.where(IMAGE == 255, 7300, 7000 + 2 * IMAGE.astype(np.uint16)).astype(np.uint16),
    ],
    ids=["bgr", "one channel", "column order", "a view", "16 bits"],
)
def test_other_forms_of_an_image_give_the_same_box(detector, image):
    assert detector.detect(image).xyxy.tolist() == [BOX]


def test_black_hot(blob_bundle):
    assert Detector.load(blob_bundle, black_hot=True).detect(255 - IMAGE).xyxy.tolist() == [BOX]


def test_nothing_found_is_an_ordinary_result(detector):
    found = detector.detect(blob_image(), FlightState(60))
    assert (found.xyxy.shape, found.expert, found.capped) == ((0, 4), "under80m", False)


def test_a_crowd_is_capped_and_says_so(detector):
    found = detector.detect(np.full((512, 640), 255, np.uint8))
    assert (len(found), found.capped) == (MAX_DETECTIONS, True)


@pytest.mark.parametrize(("threshold", "count"), [(0.59, 1), (0.61, 0), (1, 0)])
def test_the_threshold(blob_bundle, threshold, count):
    assert len(Detector.load(blob_bundle, threshold=threshold).detect(IMAGE)) == count


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "NoneType"),
        ("frame.png", "found str.*cv2.imread"),
        ([[0, 0], [0, 0]], "found list"),
        (IMAGE.astype(np.float32), "float32"),
        (np.zeros((0, 640), np.uint8), r"\(0, 640\)"),
        (np.zeros((3, 512, 640), np.uint8), r"\(3, 512, 640\)"),
        (np.broadcast_to(np.uint8(0), (20000, 20000)), "limit"),
    ],
)
def test_a_bad_image_is_refused_with_its_cause(detector, image, cause):
    with pytest.raises(ImageError, match=cause):
        detector.detect(image)


@pytest.mark.parametrize("palette", [cv2.COLORMAP_INFERNO, cv2.COLORMAP_JET, cv2.COLORMAP_HOT])
def test_false_colour_is_an_error_that_says_what_to_do(detector, palette):
    with pytest.raises(WrongCameraError, match="white-hot"):
        detector.detect(cv2.applyColorMap(IMAGE, palette))


def test_real_colour_frames_are_recognised(shared_data):
    paths = [*shared_data.glob("visdrone/*/images/*"), *shared_data.glob("seadronessee/*/val/*")]
    images = (cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_4) for path in paths)
    # Two of the 34 show a sea under cloud, which is as grey as a thermal frame.
    assert sum(map(is_colour, images)) == 32


def test_threads_do_not_see_each_others_results(detector):
    def left_edge(column):
        return detector.detect(blob_image((column, 0))).xyxy[0, 0]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(left_edge, range(40))) == list(range(0, 640, 16))


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"backend": "tpu"}, "unknown backend"),
        ({"threshold": 30}, "0 to 1"),
        ({"threshold": "0.3"}, "threshold must be a number from 0 to 1, not the str '0.3'"),
        ({"threads": 0}, "1"),
        ({"threads": "2"}, "threads must be a whole number"),
        ({"black_hot": "false"}, "black_hot must be True or False"),
    ],
)
def test_a_bad_setting_is_refused(blob_bundle, setting, cause):
    with pytest.raises(SettingError, match=cause):
        Detector.load(blob_bundle, **setting)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda d: d.detect(IMAGE, {"altitude_m": 80}), "state must be a FlightState.*the dict"),
        (lambda d: d.detect(IMAGE, {}), "state must be a FlightState"),
        (lambda d: d.detect(IMAGE, FlightState("80")), "altitude_m must be a number"),
        (lambda d: d.detect(IMAGE, FlightState(night="true")), "night must be True or False"),
        (lambda d: d.detect(IMAGE, focal_px="2050"), "focal_px must be one number"),
        (lambda d: d.view(IMAGE.shape, None, (2050, 2050)), "focal_px must be one number"),
        (lambda d: d.detect(IMAGE, layout="tiles"), "Detector.layout"),
        (lambda d: d.layout(IMAGE, None), "an image's shape.*the ndarray"),
        (lambda d: d.layout((0, 640), None), "a height and a width"),
        (lambda _: Detector.load(None), "a name or a path, not None"),
        (lambda _: Detector("thermal"), "Detector.load"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused_by_name(detector, call, cause):
    with pytest.raises(SettingError, match=cause):
        call(detector)


def test_numpy_scalars_count_as_numbers(detector):
    again = Detector(
        detector.bundle, backend=detector.backend, threshold=np.float32(0.5), threads=np.int64(1)
    )
    state = FlightState(np.float32(100), np.int64(60), night=1)
    assert again.detect(IMAGE, state, focal_px=np.float32(FOCAL_PX)).expert == "from80m+night"


def test_a_dropped_detector_is_freed_without_the_garbage_collector(detector):
    """A cycle would keep a replaced model in memory until a full collection, which is rare."""
    gc.disable()
    try:
        other = Detector(detector.bundle, backend=detector.backend, scaling="economy")
        other.detect(IMAGE)
        parts = [weakref.ref(each) for each in (other, other.scaler, other._passes.runner)]
        del other
        assert [part() for part in parts] == [None] * 3
    finally:
        gc.enable()


def test_an_absent_backend_is_an_error_only_when_it_is_asked_for(blob_bundle, monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda name: name == "onnxruntime")
    assert Detector.load(blob_bundle).backend == "onnxruntime"
    with pytest.raises(ModelError, match="pip install openvino"):
        Detector.load(blob_bundle, backend="openvino")


@pytest.mark.parametrize(
    ("change", "cause"), [({"class_names": ("person",)}, "shape"), ({"trunk": None}, "means")]
)
def test_a_model_that_cannot_run_fails_when_it_is_loaded(tmp_path, change, cause):
    with pytest.raises(ModelError, match=cause):
        Detector.load(write_blob_bundle(tmp_path / "bad", **change))


def test_flying_loads_no_torch_and_nothing_that_reports_usage():
    program = (
        "import sys; from uav_domain_experts import Detector; Detector.load();"
        "print(*{'torch', 'scipy', 'openvino_telemetry'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


def test_a_signal_is_handled_after_models_have_replaced_each_other(blob_bundle):
    pytest.importorskip("uav_domain_experts.inference.backends.openvino")
    script = """
import gc, signal, sys
from uav_domain_experts import Detector
for _ in range(2):
    detector = Detector.load(sys.argv[1], backend="openvino")
    gc.collect()
del detector
gc.collect()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""
    done = subprocess.run([sys.executable, "-c", script, blob_bundle], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"handled\n")
