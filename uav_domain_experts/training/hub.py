"""A bundle from a detector of the DETR family on Hugging Face, or in a folder of that form."""

import os
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

# The hub's client reports usage unless this is set before it loads.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import torch
import yaml
from huggingface_hub import ModelCard, snapshot_download
from torch import Tensor, nn
from transformers import AutoModelForObjectDetection
from transformers.utils.logging import set_verbosity_error

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.inference.bundle import Bundle, read_text
from uav_domain_experts.inference.importing import classes
from uav_domain_experts.inference.importing.assemble import Imported, ImportOptions, import_models
from uav_domain_experts.inference.importing.exporters import (
    TRANSFORMERS_LAYOUTS,
    transformers_facts,
)
from uav_domain_experts.inference.importing.facts import Facts
from uav_domain_experts.inference.importing.layouts import DETR_OUTPUTS, with_habits

OPEN_LICENCES = ("apache-2.0", "mit", "bsd-2-clause", "bsd-3-clause", "cc-by-4.0", "cc0-1.0")

_OPSET = 17
_CARD = "README.md"
_DESCRIPTIONS = [_CARD, "config.json", "preprocessor_config.json"]
_WEIGHTS = ["model*.safetensors", "model.safetensors.index.json"]
_CAMERA_ASPECT = 16 / 9


def fetch_model(
    name: str, destination: Path, options: ImportOptions | None = None, progress: Progress = quietly
) -> Imported:
    """Nothing from the hub is executed or unpickled: only JSON and safetensors are read."""
    options = options or ImportOptions()
    local = Path(name).is_dir()
    with staged(destination) as bundle, tempfile.TemporaryDirectory() as scratch:
        folder = Path(name) if local else _download(name, _DESCRIPTIONS)
        facts = _export_facts(name, folder, options.facts, local=local)
        classes.skipped_numbers(classes.distinct(facts.class_names or ()), options.keep)
        credit = f"{folder.resolve().name}." if local else f"{name}, revision {folder.name}."
        if not local:
            _download(name, _WEIGHTS, revision=folder.name)
        export = Path(scratch) / "model.onnx"
        for path in progress([export], "Exporting to ONNX"):
            _export(name, folder, facts, path)
        options = replace(options, facts=facts, credits=(credit,))
        imported = import_models([export], bundle, options, progress)
    sources = dict.fromkeys(imported.sources, name)
    return replace(imported, bundle=Bundle.open(destination), sources=sources)


def _download(name: str, files: list[str], revision: str | None = None) -> Path:
    try:
        return Path(snapshot_download(name, allow_patterns=files, revision=revision))
    except Exception as error:  # Those of the client and of its HTTP library share no base.
        raise ModelError(
            f"{name!r} is not a folder, and cannot be had from Hugging Face: {error}"
        ) from error


def _export_facts(name: str, folder: Path, given: Facts, *, local: bool) -> Facts:
    facts = given.over(transformers_facts(folder)).over(Facts(licence=_licence(folder)))
    if facts.layout is None or facts.class_names is None:
        raise ModelError(
            f"{name} is not a detector that can be fetched: its config.json must name its classes, "
            f"and have a model_type among {', '.join(TRANSFORMERS_LAYOUTS)}"
        )
    if not (local or given.licence or facts.licence in OPEN_LICENCES):
        raise ModelError(
            f"the licence of {name} is {facts.licence or 'not stated'}, and those known to be open "
            f"are {', '.join(OPEN_LICENCES)}. If its terms allow your use, name it with --licence"
        )
    facts = with_habits(facts)
    assert facts.size is not None
    width, height = facts.size
    if facts.size_step and not given.size:  # It takes any proportions, and an export has one size.
        width = min(width, round(height * _CAMERA_ASPECT))
        height = round(width / _CAMERA_ASPECT)
    return Facts(size=(width, height)).over(facts)


def _licence(folder: Path) -> str | None:
    if not (folder / _CARD).is_file():
        return None
    try:
        stated = ModelCard(read_text(folder / _CARD), ignore_metadata_errors=True).data.get(
            "license"
        )
    except (ValueError, TypeError, yaml.YAMLError) as error:
        raise ModelError(f"cannot read the licence in {folder / _CARD}: {error}") from error
    return ", ".join(map(str, stated)) if isinstance(stated, list) else stated and str(stated)


class _Outputs(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: Tensor) -> list[Tensor]:
        outputs = self.model(pixel_values=pixel_values)
        return [outputs[name] for name in DETR_OUTPUTS]


def _export(name: str, folder: Path, facts: Facts, path: Path) -> None:
    assert facts.size is not None
    width, height = facts.size
    set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        model, loaded = AutoModelForObjectDetection.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
    except Exception as error:  # transformers and safetensors raise many kinds.
        raise ModelError(f"transformers cannot load {name}: {error}") from error
    if missing := sorted(loaded["missing_keys"]):  # They would be random.
        raise ModelError(f"{name} lacks {len(missing)} of a detector's weights, {missing[0]} first")
    network, blank = _Outputs(model).eval(), torch.zeros(1, 3, height, width)
    try:
        with torch.no_grad():
            network(blank)
    except RuntimeError as error:
        raise ModelError(
            f"{name} cannot run at {width}x{height}: try a --size in multiples of 32 ({error})"
        ) from error
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            # torch's newer exporter takes minutes, and fails on RT-DETR's and D-FINE's assertions.
            torch.onnx.export(
                network,
                (blank,),
                str(path),
                input_names=["pixel_values"],
                output_names=DETR_OUTPUTS,
                opset_version=_OPSET,
                dynamo=False,
            )
        except RuntimeError as error:
            raise ModelError(f"torch cannot export {name} to ONNX: {error}") from error
