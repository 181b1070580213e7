"""What TensorRT's float16 and int8 graphs cost in AP, without a GPU.

    python benchmarks/gpu_precision.py DATASET [--model BUNDLE]

ONNX Runtime runs the very graphs that TensorRT would be given. That shows what their number formats
lose, and nothing about TensorRT's own kernels: gpu.py measures those.
"""

import argparse
import tempfile
from pathlib import Path

import onnx
from onnx import ModelProto, TensorProto, helper

from uav_domain_experts import Detector
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.evaluation.assessment import Criteria
from uav_domain_experts.evaluation.evaluate import Candidates, evaluate
from uav_domain_experts.inference import precisions
from uav_domain_experts.inference.backends.base import Precision
from uav_domain_experts.inference.bundle import Bundle


def accuracy(detector: Detector, dataset: Dataset) -> tuple[float, float]:
    """AP50 and AP on the validation split."""
    assessment, _ = evaluate(dataset, Candidates(detectors=[detector]), Criteria(), trained_on=None)
    scores = assessment.results[0].scores
    return scores.ap50, scores.ap


def rounding(model: ModelProto) -> ModelProto:
    """Make every float16 result be rounded. Left alone, a CPU keeps float32 between layers."""
    graph, nodes = model.graph, []
    for node in graph.node:
        if node.op_type == "Cast" or not node.output[0].endswith("/float16"):
            nodes.append(node)
            continue
        for index, name in enumerate(node.input):
            if name.endswith("/float16"):
                node.input[index] = wide = f"{node.output[0]}/in{index}"
                nodes.append(helper.make_node("Cast", [name], [wide], to=TensorProto.FLOAT))
        nodes.append(node)
        for index, name in enumerate(node.output):
            node.output[index] = wide = f"{name}/out"
            nodes.append(helper.make_node("Cast", [wide], [name], to=TensorProto.FLOAT16))
    whole = helper.make_graph(nodes, "rounding", graph.input, graph.output, graph.initializer)
    return helper.make_model(whole, opset_imports=model.opset_import, ir_version=model.ir_version)


def as_for_tensorrt(bundle: Bundle, precision: Precision, path: Path) -> Bundle:
    files = {}
    for file in bundle.manifest.graphs:
        model = rounding(precisions.symmetric(precisions.read_graph(bundle, file, precision)))
        onnx.checker.check_model(model, full_check=True)
        files[file] = model.SerializeToString()
    graphs_only = {"int8": {}, "weights": None, "reference": None}
    return Bundle.write(path, bundle.manifest.model_copy(update=graphs_only), files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="an imported dataset, such as HIT-UAV")
    parser.add_argument("--model", default="thermal")
    options = parser.parse_args()
    dataset, bundle = Dataset.open(options.dataset), Bundle.open(options.model)
    with tempfile.TemporaryDirectory() as folder:
        forms = {"float32": bundle}
        for precision in ("float16", "int8") if bundle.manifest.int8 else ("float16",):
            forms[precision] = as_for_tensorrt(bundle, precision, Path(folder, precision))
        for precision, form in forms.items():
            ap50, ap = accuracy(Detector(form, backend="onnxruntime", precision="float32"), dataset)
            print(f"{precision}: {ap50:.2f} AP50, {ap:.2f} AP", flush=True)


if __name__ == "__main__":
    main()
