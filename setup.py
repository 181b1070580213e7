"""Builds with pip, and with colcon on Humble's setuptools 59, which reads no pyproject.toml."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "uav_domain_experts"
ROOT = Path(__file__).resolve().parent  # colcon's --symlink-install runs a link to this file.
MANIFEST = ElementTree.parse(ROOT / "package.xml").getroot()

OPENCV = "opencv-python-headless>=4.5.4"
REPORT = ["av>=12", "jinja2>=3.1", "matplotlib>=3.7"]
TRAIN = [
    "effdet>=0.4.1",
    "onnx>=1.16",
    "onnxscript>=0.7",
    "safetensors>=0.4",
    "tensorboard",
    "timm>=1.0",
    "torch>=2.6",
    "torchvision>=0.21",
]
FETCH = ["onnx>=1.16", "timm>=1.0", "torch>=2.6", "transformers>=5"]
GPU = ["onnx>=1.16", "safetensors>=0.4", "timm>=1.0", "torch>=2.4"]  # JetPack brings TensorRT.
ON_X86 = "; platform_machine == 'x86_64'"
TEST = [
    "colcon-core",
    "colcon-ros",
    "hypothesis",
    "imagehash",
    "pycocotools",
    "pymap3d",
    "pymavlink",
    "pytest>=8.2",
    "pytest-xdist",
    "scipy",
    "selenium",
    # The two must be of one release, which neither asks for. The bindings have none after 1.7.
    "tensorrt-rtx-cu13-bindings~=1.7.1" + ON_X86,
    "tensorrt-rtx-cu13-libs~=1.7.1" + ON_X86,
]
LINT = ["import-linter", "mypy", "ruff", "types-protobuf", "types-PyYAML", "types-shapely"]


def data_under(folder: str, relative_to: Path = ROOT) -> list[str]:
    files = (path for path in (ROOT / folder).rglob("*") if path.is_file())
    return sorted(str(path.relative_to(relative_to)) for path in files if path.suffix != ".pyc")


def shared(folder: str) -> list[tuple[str, list[str]]]:
    return [(f"share/{NAME}/{Path(file).parent}", [file]) for file in data_under(folder)]


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",  # The nodes run in ROS's Python: 3.10 on Humble, 3.12 on Jazzy.
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: data_under(NAME, ROOT / NAME)},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/config", [f"{NAME}/ros/fastdds.xml", f"{NAME}/ros/fastdds_localhost.xml"]),
        *shared("config"),
        *shared("launch"),
    ],
    zip_safe=False,
    install_requires=[*(ROOT / "requirements.txt").read_text().splitlines(), OPENCV],
    extras_require={
        "report": REPORT,
        "train": TRAIN,
        "import": ["onnx>=1.16"],
        "fetch": FETCH,
        "gpu": GPU,
        "test": REPORT + TRAIN + FETCH + TEST,  # colcon test finds pytest here.
        "lint": LINT,
    },
    entry_points={
        "console_scripts": [
            f"uav-experts = {NAME}.cli.main:main",
            f"detector_node = {NAME}.ros.detector_node:main",
            f"player_node = {NAME}.ros.player_node:main",
            f"recorder_node = {NAME}.ros.recorder_node:main",
        ]
    },
)
