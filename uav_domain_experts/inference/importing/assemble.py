"""From one or several ONNX files to a bundle that has been seen to run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from uav_domain_experts.core.domains import EVERYWHERE, Domain
from uav_domain_experts.core.errors import ModelError, SettingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.core.tensors import DenseDecoder
from uav_domain_experts.core.validation import describe
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.inference.importing import classes
from uav_domain_experts.inference.importing.domain_names import domains_of
from uav_domain_experts.inference.importing.facts import Facts
from uav_domain_experts.inference.importing.reading import Described, read_model
from uav_domain_experts.inference.importing.sharing import split, weight_bytes
from uav_domain_experts.inference.manifest import Expert, Manifest, TrainingCamera
from uav_domain_experts.inference.reference import write_with_reference

_TRUNK = "trunk.onnx"
_SHAPED_BY_DATA = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Unique"}


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """`facts` hold over what the files say. `domains` has a name for each file, or none at all.

    `keep` names the only classes to report. `focal_px` is the training camera's, in pixels of the
    model's input. `backend` is the runtime on which the bundle is tried.
    """

    facts: Facts = field(default_factory=Facts)
    domains: Sequence[str] = ()
    keep: Sequence[str] = ()
    focal_px: float | None = None
    credits: tuple[str, ...] = ()
    backend: str = "auto"


@dataclass(frozen=True)
class Imported:
    """`sources` has each head's file. `trunk_share` is the trunk's part of one model's weights."""

    bundle: Bundle
    layout: str | None
    sources: dict[str, str]
    trunk_share: float
    notes: list[str]


def import_models(
    paths: Sequence[Path],
    destination: Path,
    options: ImportOptions | None = None,
    progress: Progress = quietly,
) -> Imported:
    options = options or ImportOptions()
    sources = dict(zip(domains_of(paths, options.domains), paths, strict=True))
    with staged(destination) as folder:
        try:
            models = {
                path: read_model(path, options.facts, options.backend)
                for path in progress(list(dict.fromkeys(paths)), "Reading models")
            }
            _check_alike(models)
            parts = split([model.graph for model in models.values()])
            heads = {
                path: head.SerializeToString()
                for path, head in zip(models, parts.heads, strict=True)
            }
            files: dict[bytes, str] = {}  # Equal heads are stored once.
            graphs = {
                domain: files.setdefault(heads[path], f"heads/{domain.name}.onnx")
                for domain, path in sources.items()
            }
            if parts.trunk:
                files[parts.trunk.SerializeToString()] = _TRUNK
            parent = models[sources[EVERYWHERE]]
            manifest = _manifest(folder.name, parent, graphs, parts.trunk is not None, options)
        except ValidationError as error:
            raise SettingError(f"cannot import {paths[0]}: {describe(error)}") from error
        contents = {name: data for data, name in files.items()}
        bundle = write_with_reference(folder, manifest, contents, options.backend)
        _try_out(bundle, options.backend)

    shared = weight_bytes(parts.trunk) / weight_bytes(parent.graph) if parts.trunk else 0.0
    notes = []
    if len(set(heads.values())) < len(heads):
        notes.append("Some of the files hold the same model: check that each is the one you meant.")
    if len(models) > 1 and not parts.trunk:
        notes.append(
            "The models share no layer, so each is stored whole. For a trunk, tune them from one "
            "parent with the early layers frozen, their batch statistics too, and export alike."
        )
    by_name = {domain.name: str(path) for domain, path in sources.items()}
    return Imported(Bundle.open(destination), parent.facts.layout, by_name, shared, notes)


def _check_alike(models: dict[Path, Described]) -> None:
    (first_path, first), *others = models.items()
    for path, model in others:
        for what, own, wanted in (
            ("classes", model.class_names, first.class_names),
            ("input", model.image, first.image),
            ("outputs", model.decoder, first.decoder),
        ):
            if own != wanted:
                raise ModelError(
                    f"the heads of a bundle need the same {what}, so export them alike: "
                    f"{first_path} has {wanted}, and {path} has {own}"
                )


def _manifest(
    name: str, model: Described, graphs: dict[Domain, str], has_trunk: bool, options: ImportOptions
) -> Manifest:
    facts, decoder, names = model.facts, model.decoder, model.class_names
    if skipped := classes.skipped_numbers(names, options.keep):
        if isinstance(decoder, DenseDecoder) or decoder.skipped_classes:
            raise SettingError("--keep cannot be used with this --decoder")
        decoder = decoder.model_copy(update={"skipped_classes": skipped})
        names = tuple(name for name in names if name in options.keep)
    kind = facts.camera or ("thermal" if model.image.channels == "grey" else "colour")
    operations = {node.op_type for node in model.graph.graph.node}
    assert facts.threshold is not None
    return Manifest(
        name=name,
        description=f"Imported from ONNX as {facts.layout or decoder.kind}.",
        licence=facts.licence or "unknown",
        credits=options.credits,
        class_names=names,
        threshold=facts.threshold,
        camera=TrainingCamera(kind=kind, focal_px=options.focal_px),
        image=model.image,
        decoder=decoder,
        static_shapes=not (model.image.size_step or operations & _SHAPED_BY_DATA),
        trunk=_TRUNK if has_trunk else None,
        generalist=graphs[EVERYWHERE],
        experts=tuple(
            Expert(name=domain.name, domain=domain, graph=graph)
            for domain, graph in graphs.items()
            if domain != EVERYWHERE
        ),
    )


def _try_out(bundle: Bundle, backend: str) -> None:
    """Loading runs every head. Scores over 1 give away outputs that are read wrongly."""
    image = bundle.manifest.image
    noise = np.random.default_rng(0).integers(0, 256, (image.height, image.width), np.uint8)
    scores = Detector(bundle, backend=backend, threshold=0).detect(noise).scores
    if len(scores) and scores[0] > 1.001:
        raise ModelError(
            f"read in this way the model scores a box {scores[0]:.3g}, and scores end at 1: "
            "its --layout or --decoder is another"
        )
