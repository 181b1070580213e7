"""`uav-experts model import` and `fetch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, progress, remark
from uav_domain_experts.cli.extras import require
from uav_domain_experts.cli.sizes import parse_size

if TYPE_CHECKING:
    from uav_domain_experts.inference.importing.assemble import Imported

app = typer.Typer()

Out = Annotated[Path, typer.Option(metavar="BUNDLE", help="The new bundle's folder.")]
Keep = Annotated[
    str | None, typer.Option(metavar="NAMES", help="Report only these classes, such as person,car.")
]
Size = Annotated[
    str | None, typer.Option(metavar="WIDTHxHEIGHT", help="Fix the size of the model's input.")
]
Threshold = Annotated[float | None, typer.Option(help="The bundle's default score threshold.")]
Licence = Annotated[str | None, typer.Option(help="The model's licence, where it states none.")]
Backend = Annotated[str, typer.Option(help="The runtime on which the bundle is tried.")]
Levels = Annotated[
    str | None,
    typer.Option(
        metavar="LEVELS",
        help="The input is (level - mean) / std, with levels in 0..255. One value, or one for "
        "each channel.",
    ),
]


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="ONNX...", show_default=False)],
    out: Out,
    domain: Annotated[
        list[str] | None,
        typer.Option(
            help="Once for each file, in order: generalist, under30m, 30-80m, from70deg, day, "
            "from80m+night. By default it is read from the name of each file or its folder."
        ),
    ] = None,
    camera: Annotated[
        Literal["colour", "thermal"] | None,
        typer.Option(show_default="thermal for a one-channel model, else colour"),
    ] = None,
    focal_px: Annotated[
        float | None,
        typer.Option(help="The training camera's focal length, in pixels of the model's input."),
    ] = None,
    keep: Keep = None,
    threshold: Threshold = None,
    licence: Licence = None,
    classes: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="In order: person,car, a .txt file, coco or coco91."),
    ] = None,
    layout: Annotated[
        Literal["yolov5", "yolov8", "yolo-boxes", "detr", "deformable-detr", "rt-detr", "yunet"]
        | None,
        typer.Option(help="The outputs, if they are not recognised."),
    ] = None,
    decoder: Annotated[
        str | None, typer.Option(metavar="JSON", help="Other outputs, as in a bundle's manifest.")
    ] = None,
    nms_iou: Annotated[float | None, typer.Option(help="Where boxes still need NMS.")] = None,
    size: Size = None,
    channels: Annotated[Literal["rgb", "bgr", "grey"] | None, typer.Option()] = None,
    mean: Levels = None,
    std: Levels = None,
    fit: Annotated[
        Literal["centre", "corner", "stretch"] | None,
        typer.Option(help="How a frame is placed in the input."),
    ] = None,
    resampling: Annotated[
        Literal["bilinear", "antialiased", "halving"] | None, typer.Option()
    ] = None,
    pad_level: Annotated[int | None, typer.Option(help="The level round the frame.")] = None,
    backend: Backend = "auto",
    as_json: JsonOption = False,
) -> None:
    """Make a bundle from a YOLO or DETR export, or from several that are experts for domains."""
    require("import", "onnx")
    from uav_domain_experts.inference.importing.assemble import ImportOptions, import_models
    from uav_domain_experts.inference.importing.classes import parse_names
    from uav_domain_experts.inference.importing.facts import Facts

    facts = Facts.given(
        layout=layout,
        decoder=decoder,
        class_names=None if classes is None else parse_names(classes),
        size=None if size is None else parse_size(size),
        channels=channels,
        mean=None if mean is None else mean.split(","),
        std=None if std is None else std.split(","),
        fit=fit,
        resampling=resampling,
        pad_level=pad_level,
        threshold=threshold,
        nms_iou=nms_iou,
        camera=camera,
        licence=licence,
    )
    options = ImportOptions(
        facts=facts,
        domains=domain or (),
        keep=() if keep is None else parse_names(keep),
        focal_px=focal_px,
        backend=backend,
    )
    _report(import_models(files, out, options, progress), as_json)


@app.command()
def fetch(
    name: Annotated[
        str,
        typer.Argument(
            help="A name on Hugging Face, such as ustc-community/dfine-small-coco or "
            "PekingU/rtdetr_v2_r18vd, or a folder that transformers saved."
        ),
    ],
    out: Out,
    keep: Keep = None,
    size: Size = None,
    threshold: Threshold = None,
    licence: Annotated[
        str | None,
        typer.Option(help="Take a model whose licence is not known to be open, under this one."),
    ] = None,
    backend: Backend = "auto",
    as_json: JsonOption = False,
) -> None:
    """Make a colour bundle from an openly licensed detector on Hugging Face."""
    require("fetch", "onnx", "torch", "transformers")
    from uav_domain_experts.inference.importing.assemble import ImportOptions
    from uav_domain_experts.inference.importing.classes import parse_names
    from uav_domain_experts.inference.importing.facts import Facts
    from uav_domain_experts.training.hub import fetch_model

    facts = Facts.given(
        size=None if size is None else parse_size(size), threshold=threshold, licence=licence
    )
    options = ImportOptions(
        facts=facts, keep=() if keep is None else parse_names(keep), backend=backend
    )
    _report(fetch_model(name, out, options, progress), as_json)


def _report(imported: "Imported", as_json: bool) -> None:
    bundle, manifest = imported.bundle, imported.bundle.manifest
    if as_json:
        print_json(
            {
                "bundle": str(bundle.path),
                "layout": imported.layout,
                "heads": imported.sources,
                "trunk_share": round(imported.trunk_share, 4),
                "notes": imported.notes,
                "manifest": manifest.model_dump(),
            }
        )
        return
    image = manifest.image
    print(
        f"Made {bundle.path}: {imported.layout or manifest.decoder.kind}, "
        f"{len(manifest.class_names)} classes, {image.width}x{image.height} {image.channels}, "
        f"for a {manifest.camera.kind} camera. Licence: {manifest.licence}"
    )
    if manifest.experts:
        for head, source in imported.sources.items():
            print(f"  {head:<24}{source}")
    if manifest.trunk:
        print(f"The trunk holds {imported.trunk_share:.0%} of each model's weights.")
    for note in imported.notes:
        remark(note)
