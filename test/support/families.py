"""Every family, briefly trained, split and exported. Each is made once, for all tests."""

import functools
import tempfile
from pathlib import Path
from unittest import mock

from support.training import BY_ALTITUDE, HIGH, LOW, flight, tiny_run, write_frames
from uav_domain_experts.networks.families import family_names, network_class
from uav_domain_experts.training.bundling import write_bundle
from uav_domain_experts.training.judge import Judge

MODELS = [f"{family}/{network_class(family).variants[0]}" for family in family_names()]
MODELS += ["faster-rcnn/resnet18-fpn", "realtime/large"]

_STAGES = {"realtime/small": 0, "realtime/large": 2, "faster-rcnn/resnet18-fpn": 4}
_SCRATCH = tempfile.TemporaryDirectory()


@functools.cache
def exported(model):
    """The run, its networks and its bundle. The gate lets the expert for 120 m through."""
    family, variant = model.split("/")
    folder = Path(_SCRATCH.name, family, variant)
    frames = [*flight("low", 2, LOW), *flight("high", 2, HIGH), *flight("held", 2, HIGH)]
    split = f"altitude@{_STAGES.get(model, 'backbone')}"
    run = tiny_run(
        write_frames(folder / "data", frames),
        folder / "run",
        camera={"kind": "colour" if variant == "large" else "thermal"},
        data={"held_out": ["held"]},
        model={"family": family, "variant": variant, "input_size": [96, 64]},
        schedule={"steps": 3, "batch": 2},
        experts=BY_ALTITUDE | {"split": split, "schedule": {"steps": 2, "checks": 1}},
    )
    with mock.patch.object(Judge, "ap", side_effect=range(100)):
        trained = run.train()
    return run, trained.networks, write_bundle(run, trained, folder / "bundle")
