"""`uav-experts model`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from uav_domain_experts.cli import model_export, model_import
from uav_domain_experts.cli.console import JsonOption, print_json, print_table

if TYPE_CHECKING:
    from uav_domain_experts.inference.manifest import Accuracy

app = typer.Typer(name="model", help="Work with model bundles.", no_args_is_help=True)
app.add_typer(model_import.app)
app.add_typer(model_export.app)


@app.command()
def info(
    model: Annotated[str, typer.Argument(help="A shipped name, or a bundle's folder.")] = "thermal",
    as_json: JsonOption = False,
) -> None:
    """Check a bundle's files, and show what it holds."""
    from uav_domain_experts.inference.bundle import Bundle

    bundle = Bundle.open(model)
    manifest = bundle.manifest
    size_bytes = sum(len(bundle.read(name)) for name in manifest.files)
    if as_json:
        print_json({"path": str(bundle.path), "size_bytes": size_bytes} | manifest.model_dump())
        return
    camera, image, seen = manifest.camera, manifest.image, manifest.telemetry
    lens = f", focal length {camera.focal_px:.0f} px" if camera.focal_px else ""
    facts = {
        "Name": manifest.name,
        "About": manifest.description,
        "Folder": f"{bundle.path} ({size_bytes / 1e6:.1f} MB)",
        "Classes": ", ".join(manifest.class_names),
        "Camera": f"{camera.kind}{lens}",
        "Input": f"{image.width}x{image.height} {image.channels}",
        "Altitude": seen.altitude_m and "{:g} to {:g} m".format(*seen.altitude_m),
        "Pitch": seen.pitch_deg and "{:g} to {:g} degrees down".format(*seen.pitch_deg),
        "Heads": ", ".join(manifest.heads),
        "Threshold": manifest.threshold,
        "Licence": manifest.licence,
        "Credits": " ".join(manifest.credits),
    }
    for name, fact in facts.items():
        if fact:
            print(f"{name:<10} {fact}")
    print_accuracy(manifest.accuracy)


def print_accuracy(accuracy: Sequence["Accuracy"]) -> None:
    if accuracy:
        rows = [(each.method, each.frames, each.ap50, each.ap) for each in accuracy]
        print_table(("Measured on", "Frames", "AP50", "AP"), rows)
