"""The formats by name. It imports nothing, so that the command's help stays quick."""

from typing import Literal

ImportFormat = Literal[
    "bag",
    "video",
    "photos",
    "dataset",
    "hit-uav",
    "peopleongrass",
    "seadronessee",
    "visdrone",
    "uavdt",
    "wider-face",
    "droneface",
    "coco",
    "yolo",
    "labelme",
    "cvat",
]

ExportFormat = Literal["coco", "peopleongrass", "yolo", "labelme", "cvat", "rosbag"]

LabellingTool = Literal["labelme", "cvat"]
