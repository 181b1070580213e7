import codecs
import json

import numpy as np
import pytest
from onnx import TensorProto, helper
from support.exports import fixed_answer, floats, model_of, node, saved, write_configs

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.importing.assemble import import_models

FRAME = np.zeros((90, 160, 3), np.uint8)
FREE = ("batch", "channels", "height", "width")
IMAGENET_MEAN = (123.675, 116.28, 103.53)


def detr(logits, shape=FREE):
    outputs = {"logits": [[logits]], "pred_boxes": [[[0.5, 0.5, 0.25, 0.2]]]}
    return fixed_answer(outputs, image="pixel_values", shape=shape)


def test_detr_keeps_the_frame_s_proportions_and_its_own_class_numbers(imported, tmp_path):
    size = {"shortest_edge": 48, "longest_edge": 80}
    write_configs(tmp_path, "detr", ["N/A", "boat", "N/A", "buoy"], size=size)
    detector = imported(detr([0, 0, 0, 9, 0]))
    found, image = detector.detect(FRAME), detector.bundle.manifest.image
    assert detector.class_names == ("N/A", "boat", "N/A 2", "buoy")
    assert (found.xyxy.round().tolist(), found.class_ids.tolist()) == ([[60, 36, 100, 54]], [3])
    assert (image.width, image.height, image.size_step, image.fit) == (80, 48, 1, "corner")
    assert image.mean == pytest.approx(IMAGENET_MEAN)


def test_an_export_of_one_size_is_stretched(imported, tmp_path):
    write_configs(tmp_path, "detr", ["boat"], size=800, max_size=1333)
    detector = imported(detr([9, 0], shape=(1, 3, 64, 64)))
    assert detector.bundle.manifest.image.fit == "stretch"
    assert detector.detect(FRAME).xyxy.round().tolist() == [[60, 36, 100, 54]]


@pytest.mark.parametrize(
    ("model_type", "processor", "mean"),
    [
        ("rt_detr_v2", {}, (0,)),
        ("d_fine", {"do_normalize": False, "image_mean": [0.485, 0.456, 0.406]}, (0,)),
        ("deformable_detr", {}, IMAGENET_MEAN),
        ("conditional_detr", {"image_mean": 0.5, "image_std": 0.5}, (127.5,)),
    ],
)
def test_the_sigmoid_relatives(imported, tmp_path, model_type, processor, mean):
    write_configs(tmp_path, model_type, ["a", "b"], size={"width": 64, "height": 32}, **processor)
    detector = imported(detr([0, 2]))
    image = detector.bundle.manifest.image
    assert detector.detect(FRAME).scores == pytest.approx([0.881, 0.5], abs=1e-3)
    assert (image.width, image.height, image.size_step, image.fit) == (64, 32, None, "stretch")
    assert image.mean == pytest.approx(mean)


def test_configs_one_folder_up_and_saved_by_notepad(tmp_path):
    write_configs(tmp_path, "detr", ["bøat"], size=32, max_size=64)
    config = json.loads((tmp_path / "config.json").read_text())
    text = json.dumps(config, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "config.json").write_bytes(codecs.BOM_UTF8 + text.encode())
    path = saved(detr([9, 0]), tmp_path / "onnx" / "model.onnx")
    assert import_models([path], tmp_path / "out").bundle.manifest.class_names == ("bøat",)


def test_without_configs_the_classes_tell_softmax(imported):
    with pytest.raises(ModelError, match=r"logits \(1, 1, 92\)(.|\n)*--classes"):
        imported(detr([0] * 92))
    detector = imported(detr([0, 9] + [0] * 90), class_names=["coco"])
    assert detector.class_names[detector.detect(FRAME).class_ids[0]] == "person"
    assert detector.class_names[9] == "boat"


def test_without_configs_sigmoid_is_ambiguous(imported):
    with pytest.raises(ModelError, match=r"--layout deformable-detr(.|\n)*--layout rt-detr"):
        imported(detr([0, 2]), class_names=["a", "b"])


def test_a_described_decoder_needs_a_name_for_each_score(imported):
    parts = {"boxes": {"tensor": "pred_boxes"}, "scores": {"tensor": "logits"}}
    facts = {"decoder": parts | {"kind": "queries", "activation": "softmax"}, "size": (64, 64)}
    with pytest.raises(ModelError, match="2 classes are named, and as queries it scores 91"):
        imported(detr([0] * 92), class_names=["person", "car"], **facts)
    assert imported(detr([0] * 92), class_names=["coco"], **facts).class_names[1] == "person"


def test_a_damaged_config_is_named(imported, tmp_path):
    write_configs(tmp_path, "detr", ["boat"], size={"width": -1})
    with pytest.raises(ModelError, match=r"preprocessor_config\.json: size"):
        imported(detr([9, 0]))


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
@pytest.mark.parametrize(("sides", "pixels"), [(("h", "w"), 64 * 36), ((8, 8), 64)])
def test_the_pixel_mask_is_supplied(imported, tmp_path, backend, sides, pixels):
    """The score is the number of pixels that the mask lets through, over 10,000."""
    model = detr([0])
    model.graph.input.append(
        helper.make_tensor_value_info("pixel_mask", TensorProto.INT64, ("batch", *sides))
    )
    model.graph.node.extend(
        [
            node("Cast", ["pixel_mask"], ["mask"], to=TensorProto.FLOAT),
            node("ReduceSum", ["mask"], ["count"]),
            node("Constant", [], ["step"], value_float=1e-4),
            node("Mul", ["count", "step"], ["lift"]),
        ]
    )
    next(each for each in model.graph.node if each.output == ["logits"]).input[0] = "lift"
    write_configs(tmp_path, "deformable_detr", ["boat"], size=48, max_size=64)
    scores = imported(model, backend=backend).detect(FRAME).scores
    assert scores == pytest.approx([1 / (1 + np.exp(-pixels / 1e4))])


def test_the_size_to_scale_to_is_supplied(imported):
    """As the RT-DETR and D-FINE repositories export."""
    nodes = [
        node("Cast", ["orig_target_sizes"], ["size"], to=TensorProto.FLOAT),
        node("Concat", ["size", "size"], ["sizes"], axis=1),
        node("Mul", ["fractions", "sizes"], ["boxes"]),
        node("ReduceMax", ["images"], ["most"], axes=[1, 2, 3], keepdims=0),
        node("Sub", ["most", "most"], ["classes"]),
        node("Identity", ["sure"], ["scores"]),
    ]
    inputs = {"images": ("n", 3, 32, 64), "orig_target_sizes": ("n", 2)}
    constants = {"fractions": floats([[[0.25, 0.5, 0.5, 1]]]), "sure": floats([[0.9]])}
    model = model_of(nodes, inputs, ["classes", "boxes", "scores"], constants)
    detector = imported(model, decoder='{"kind": "boxes"}', class_names=["boat"], fit="stretch")
    assert detector.detect(FRAME).xyxy.round().tolist() == [[40, 45, 80, 90]]
