"""One head and the trunk as a single ONNX file, for programs that do not read bundles."""

from pathlib import Path
from typing import get_args

import onnx
from onnx import ModelProto, compose

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.inference import precisions
from uav_domain_experts.inference.backends.base import Precision, pick_precision
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.importing import graphs

NOTE = "uav_domain_experts"
"""The key of the file's metadata, under which JSON says how to feed it and read it."""

_NOTED = {"name", "licence", "credits", "class_names", "threshold"}
_NOTED |= {"camera", "image", "telemetry", "decoder"}


def write_onnx(
    bundle: Bundle, head: str, precision: str, path: Path, *, symmetric: bool = False
) -> Precision:
    """`auto` is float32. `symmetric` gives int8 in the form that TensorRT takes."""
    manifest = bundle.manifest
    if head not in manifest.heads:
        raise SettingError(f"unknown expert {head!r}: choose from {', '.join(manifest.heads)}")
    offered = tuple(each for each in get_args(Precision) if each != "int8" or manifest.int8)
    chosen = pick_precision(precision, offered, "ONNX", bundle)
    if symmetric and chosen != "int8":
        raise SettingError(f"only int8 has a symmetric form, and the precision is {chosen}")
    with staged(path) as file:
        stored: Precision = "int8" if chosen == "int8" else "float32"
        model = precisions.read_graph(bundle, manifest.heads[head], stored)
        if manifest.trunk:
            model = _joined(precisions.read_graph(bundle, manifest.trunk, stored), model)
        if chosen == "float16":
            model = precisions.in_float16(model)
        if symmetric:
            model = precisions.symmetric(model)
        notes = {NOTE: manifest.model_dump_json(include=_NOTED), "expert": head}
        onnx.helper.set_model_props(model, notes)
        file.write_bytes(model.SerializeToString())
    return chosen


def _joined(trunk: ModelProto, head: ModelProto) -> ModelProto:
    for prefix, graph in (("trunk/", trunk.graph), ("head/", head.graph)):
        ports = [value.name for value in (*graphs.free_inputs(graph), *graph.output)]
        compose.add_prefix_graph(graph, prefix, inplace=True)
        graphs.rename(graph, {prefix + name: name for name in ports})
    graph = trunk.graph
    provided = {value.name for value in (*graph.input, *graph.output)}
    graph.input.extend(value for value in head.graph.input if value.name not in provided)
    graph.node.extend(head.graph.node)
    graph.initializer.extend(head.graph.initializer)
    graph.sparse_initializer.extend(head.graph.sparse_initializer)
    domains = {each.domain for each in trunk.opset_import}
    trunk.opset_import.extend(each for each in head.opset_import if each.domain not in domains)
    return graphs.extract(trunk, head.graph.output)
