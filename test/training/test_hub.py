"""`model fetch` on folders that transformers saves, with tiny architectures and random weights."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

from uav_domain_experts import Detector
from uav_domain_experts.core.errors import ModelError, SettingError
from uav_domain_experts.inference.importing.assemble import ImportOptions
from uav_domain_experts.inference.importing.facts import Facts
from uav_domain_experts.training import hub

COMMON = {
    "id2label": {0: "boat", 1: "swimmer"},
    "d_model": 16,
    "num_queries": 8,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 16,
    "decoder_ffn_dim": 16,
}
STAGES = {"embedding_size": 8, "hidden_sizes": [8] * 4, "depths": [1] * 4}
REAL_TIME = COMMON | {
    "encoder_hidden_dim": 16,
    "encoder_in_channels": [8] * 3,
    "decoder_in_channels": [16] * 3,
    "decoder_layers": 2,
    "num_denoising": 0,
}


def detr():
    backbone = transformers.ResNetConfig(**STAGES, layer_type="basic", out_indices=[4])
    config = transformers.DetrConfig(backbone_config=backbone, **COMMON)
    return config, transformers.DetrImageProcessor(size={"shortest_edge": 72, "longest_edge": 160})


def rt_detr():
    backbone = transformers.RTDetrResNetConfig(**STAGES, layer_type="basic", out_indices=[2, 3, 4])
    config = transformers.RTDetrV2Config(backbone_config=backbone, **REAL_TIME)
    return config, transformers.RTDetrImageProcessor(size={"width": 96, "height": 64})


def d_fine():
    backbone = transformers.HGNetV2Config(
        **STAGES,
        stem_channels=[3, 8, 8],
        stage_in_channels=[8] * 4,
        stage_mid_channels=[8] * 4,
        stage_out_channels=[8] * 4,
        stage_num_blocks=[1] * 4,
        stage_numb_of_layers=[1] * 4,
        out_indices=[2, 3, 4],
    )
    config = transformers.DFineConfig(backbone_config=backbone, depth_mult=0.34, **REAL_TIME)
    return config, transformers.RTDetrImageProcessor(size={"width": 96, "height": 64})


def save(architecture, folder):
    config, processor = architecture()
    torch.manual_seed(0)
    model = transformers.AutoModelForObjectDetection.from_config(config).eval()
    for weights in model.parameters():  # As initialised, many layers ignore the picture.
        if weights.ndim > 1:
            torch.nn.init.kaiming_normal_(weights, nonlinearity="linear")
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize("architecture", [detr, rt_detr, d_fine])
def test_boxes_match_those_of_transformers(tmp_path, architecture):
    model, processor = save(architecture, tmp_path / "saved")
    (tmp_path / "saved" / "README.md").write_text("---\nlicense: mit\n---\n")
    bundle = hub.fetch_model(str(tmp_path / "saved"), tmp_path / "bundle").bundle
    manifest = bundle.manifest
    assert (manifest.camera.kind, manifest.licence) == ("colour", "mit")
    assert manifest.class_names == ("boat", "swimmer")

    rgb = (
        np.random.default_rng(0).integers(0, 256, (9, 16, 3), np.uint8).repeat(20, 0).repeat(20, 1)
    )
    with torch.no_grad():
        outputs = model(**processor(rgb, return_tensors="pt"))
    (wanted,) = processor.post_process_object_detection(outputs, 0, [(180, 320)])
    boxes = wanted["boxes"].numpy().clip(0, [320, 180] * 2)
    assert len(boxes) == 8
    for backend in ("onnxruntime", "openvino"):
        found = Detector(bundle, backend=backend, threshold=0).detect(rgb[..., ::-1])
        for box, score, label in zip(boxes, wanted["scores"], wanted["labels"], strict=True):
            near = np.abs(found.xyxy - box).max(axis=1) < 1
            alike = np.abs(found.scores - float(score)) < 0.005
            assert (near & alike & (found.class_ids == int(label))).any()


@pytest.fixture
def on_the_hub(tmp_path, monkeypatch):
    """A saved DETR that stands in for a download, and the patterns that were asked for."""
    folder, asked = tmp_path / "0123abc", []

    def download(name, allow_patterns, revision):
        asked.extend(allow_patterns)
        return folder

    save(detr, folder)
    monkeypatch.setattr(hub, "snapshot_download", download)
    return folder, asked


@pytest.mark.parametrize("card", [None, "No front matter", "---\nlicense: cc-by-nc-4.0\n---\n"])
def test_a_licence_that_is_not_open_stops_the_download(on_the_hub, tmp_path, card):
    folder, asked = on_the_hub
    if card:
        (folder / "README.md").write_text(card)
    with pytest.raises(
        ModelError, match=r"licence of some/model is (not stated|cc-by-nc).*--licence"
    ):
        hub.fetch_model("some/model", tmp_path / "bundle")
    assert not any("safetensors" in pattern for pattern in asked)
    assert not (tmp_path / "bundle").exists()


def test_a_misspelt_class_stops_the_download(on_the_hub, tmp_path):
    options = ImportOptions(facts=Facts(licence="ours"), keep=["bot"])
    with pytest.raises(SettingError, match="no class 'bot'"):
        hub.fetch_model("some/model", tmp_path / "bundle", options)
    assert not any("safetensors" in pattern for pattern in on_the_hub[1])


def test_another_kind_of_model(on_the_hub, tmp_path):
    (on_the_hub[0] / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(ModelError, match=r"not a detector.*d_fine"):
        hub.fetch_model("some/model", tmp_path / "bundle")


def test_missing_weights_are_not_made_up(on_the_hub, tmp_path):
    file = on_the_hub[0] / "model.safetensors"
    weights = safetensors.torch.load(file.read_bytes())
    del weights["class_labels_classifier.weight"]
    safetensors.torch.save_file(weights, file, {"format": "pt"})
    with pytest.raises(ModelError, match="lacks 1 of a detector's weights"):
        hub.fetch_model(
            "some/model", tmp_path / "bundle", ImportOptions(facts=Facts(licence="ours"))
        )


def test_pickled_weights_are_not_loaded(on_the_hub, tmp_path):
    file = on_the_hub[0] / "model.safetensors"
    torch.save(safetensors.torch.load(file.read_bytes()), file.with_name("pytorch_model.bin"))
    file.unlink()
    with pytest.raises(ModelError, match="safetensors"):
        hub.fetch_model(str(file.parent), tmp_path / "bundle")


def test_a_name_that_the_hub_cannot_have(tmp_path):
    with pytest.raises(ModelError, match="is not a folder, and cannot be had from Hugging Face"):
        hub.fetch_model("./no/such/folder", tmp_path / "bundle")
