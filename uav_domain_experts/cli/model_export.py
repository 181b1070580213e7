"""`uav-experts model export`."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, progress
from uav_domain_experts.cli.extras import require, require_onnxruntime
from uav_domain_experts.core.errors import SettingError

if TYPE_CHECKING:
    from uav_domain_experts.inference.bundle import Bundle

app = typer.Typer()


class Format(str, Enum):
    onnx = "onnx"
    int8 = "int8"
    engines = "engines"


_OPTIONS = {
    Format.onnx: ("--expert", "--precision", "--symmetric"),
    Format.int8: ("--dataset",),
    Format.engines: ("--precision",),
}


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="A shipped name, or a bundle's folder.")] = "thermal",
    *,
    out: Annotated[Path, typer.Option(help="The file or folder to make.")],
    kind: Annotated[
        Format,
        typer.Option(
            "--format",
            help="onnx is one file with the trunk and one head, int8 is a bundle with quantised "
            "graphs as well, and engines is a folder of TensorRT engines for this machine.",
        ),
    ] = Format.onnx,
    expert: Annotated[str | None, typer.Option(help="The head. [default: generalist]")] = None,
    precision: Annotated[
        str | None,
        typer.Option(help="float32, float16 or int8. [default: float32, and float16 for engines]"),
    ] = None,
    symmetric: Annotated[
        bool, typer.Option("--symmetric", help="Write int8 in the form that TensorRT takes.")
    ] = False,
    dataset: Annotated[Path | None, typer.Option(help="The frames to calibrate int8 on.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model as a single ONNX file, as an int8 bundle, or as TensorRT engines."""
    given = {
        "--expert": expert,
        "--precision": precision,
        "--symmetric": symmetric,
        "--dataset": dataset,
    }
    if unused := [name for name, value in given.items() if value and name not in _OPTIONS[kind]]:
        raise SettingError(f"--format {kind.value} takes no {' or '.join(unused)}")
    require("import", "onnx")
    from uav_domain_experts.inference.bundle import Bundle

    bundle = Bundle.open(model)
    if kind is Format.onnx:
        precision, advice = _onnx(bundle, out, expert, precision or "auto", symmetric)
    elif kind is Format.int8:
        precision, advice = _int8(bundle, out, dataset)
    else:
        precision, advice = _engines(bundle, out, precision or "auto")
    if as_json:
        print_json({"path": str(out), "format": kind.value, "precision": precision})
    else:
        print(f"Wrote {out} in {precision}. {advice}")


def _onnx(
    bundle: "Bundle", out: Path, expert: str | None, precision: str, symmetric: bool
) -> tuple[str, str]:
    from uav_domain_experts.core.domains import GENERALIST
    from uav_domain_experts.inference.standalone import NOTE, write_onnx

    head = expert or GENERALIST
    chosen = write_onnx(bundle, head, precision, out, symmetric=symmetric)
    return chosen, f"It has the head {head}, and its metadata {NOTE!r} says how to use it."


def _int8(bundle: "Bundle", out: Path, dataset: Path | None) -> tuple[str, str]:
    if dataset is None:
        raise SettingError("--format int8 needs a --dataset of frames like those it will see")
    require_onnxruntime()
    from uav_domain_experts.datasets.store import Dataset
    from uav_domain_experts.evaluation.quantise import quantise

    quantise(bundle, Dataset.open(dataset), out, progress)
    return "int8", "A CPU now runs it so. To see the cost, `evaluate` it with each --precision."


def _engines(bundle: "Bundle", out: Path, precision: str) -> tuple[str, str]:
    from uav_domain_experts.inference.backends.choice import write_engines
    from uav_domain_experts.inference.backends.gpu.engine_cache import FOLDER_VARIABLE

    chosen = write_engines(bundle, precision, out)
    return chosen, f"To fly with them, set {FOLDER_VARIABLE}={out.resolve()}"
