"""Class names, as users give them and as a manifest needs them."""

from collections.abc import Sequence
from pathlib import Path

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.inference.bundle import read_text

COCO = ("coco",)
"""COCO's classes, in the numbering that the model's outputs show, or else from 0 to 79."""

_COCO_WITH_GAPS = tuple(
    (  # noqa: SIM905
        "N/A,person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,"
        "fire hydrant,N/A,stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,"
        "zebra,giraffe,N/A,backpack,umbrella,N/A,N/A,handbag,tie,suitcase,frisbee,skis,snowboard,"
        "sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,"
        "N/A,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,"
        "hot dog,pizza,donut,cake,chair,couch,potted plant,bed,N/A,dining table,N/A,N/A,toilet,N/A,"
        "tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,N/A,"
        "book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
    ).split(",")
)


def coco_names(columns: int | None) -> tuple[str, ...]:
    """The 91 numbers of COCO's files if the model has room for them, and else the 80 in use."""
    if columns is not None and columns >= len(_COCO_WITH_GAPS):
        return _COCO_WITH_GAPS
    return tuple(name for name in _COCO_WITH_GAPS if name != "N/A")


def parse_names(text: str) -> tuple[str, ...]:
    """Names between commas, a .txt or .names file with one on each line, or `coco91`."""
    if text == "coco91":
        return _COCO_WITH_GAPS
    if text.lower().endswith((".txt", ".names")):
        names = read_text(Path(text)).strip().splitlines()
    elif text.lower().endswith((".yaml", ".yml", ".json")):
        raise SettingError(f"give the names between commas or in a .txt file, not as {text}")
    else:
        names = text.split(",")
    stripped = tuple(name.strip() for name in names)
    if not stripped or not all(name and name.isprintable() for name in stripped):
        raise SettingError(f"a class name in {text!r} is empty or not printable")
    return stripped


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    """A name that comes again gets its number, so that each class keeps the model's own id."""
    firsts = {name: number for number, name in reversed(list(enumerate(names)))}
    return tuple(
        name if firsts[name] == number else f"{name} {number}" for number, name in enumerate(names)
    )


def skipped_numbers(names: Sequence[str], keep: Sequence[str]) -> tuple[int, ...]:
    if unknown := [name for name in keep if name not in names]:
        raise SettingError(f"the model has no class {unknown[0]!r}: choose from {', '.join(names)}")
    return tuple(number for number, name in enumerate(names) if keep and name not in keep)
