"""Files past each stated limit, and small files that unfold to something huge."""

import json
import shutil
import sqlite3
import struct
import subprocess
import sys
import zipfile

import pytest
from support.datasets import jpeg, make, write_files

from uav_domain_experts.datasets.store import Record

CAPPED = """
import json, resource, sys
from pathlib import Path
import uav_domain_experts.datasets.label_import, uav_domain_experts.sources.video_frames
from uav_domain_experts.cli.main import app
from uav_domain_experts.core.errors import UavExpertsError

size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for name, arguments in json.loads(sys.argv[1]).items():
    try:
        app(arguments, standalone_mode=False)
    except (UavExpertsError, OSError) as error:
        print(json.dumps([name, str(error)]), flush=True)
"""
CAUSES = {
    "dataset.json": "past the limit",
    "frames.jsonl": "line 1",
    "stored image": "past the limit",
    "photo file": "past the limit",
    "photo pixels": "past the limit of 134,217,728 pixels",
    "json": "past the limit",
    "json depth": "not valid JSON",
    "boxes": "at most 100000 items",
    "classes": "past the limit of 10,000",
    "attributes": "past the limit of 256",
    "text": "past the limit",
    "separators": "line 1: expected",
    "csv": "past the limit",
    "endless file": "not a plain file",
    "yaml": "past the limit",
    "yaml aliases": "names",
    "parameter aliases": "mount",
    "zip": "past the limit",
    "xml entities": "damaged",
    "sqlite view": "has a view",
    "manifest": "past the limit",
    "graph": "past the limit",
}


def hollow(path, size=2**33):
    """A file of zeros that takes no room on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)
    return path


def nested_aliases(key):
    levels = (", ".join(f"k{k}: *a{n}" for k in range(99)) for n in range(9))
    return "a0: &a0 x\n" + "".join(f"a{n}: &a{n} {{{t}}}\n" for n, t in enumerate(levels, 1)) + key


def label_files(folder):
    def coco(count, categories, attribute=lambda n: None):
        box = {"image_id": 1, "category_id": 0, "bbox": [0, 0, 1, 1]}
        return {
            "images": [{"id": 1, "file_name": "a.jpg"}],
            "annotations": [box | {"attributes": attribute(n)} for n in range(count)],
            "categories": [{"id": n, "name": str(n)} for n in range(categories)],
        }

    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 99}">' for n in range(9))
    texts = {
        "json depth": ("coco", "a.json", "[" * 10**6),
        "boxes": ("visdrone", "a.txt", "1,2,3,4,1,4,0,0\n" * 100_001),
        "classes": ("coco", "a.json", coco(1, 10_001)),
        "attributes": ("coco", "a.json", coco(300, 1, lambda n: {f"a{n}": 1})),
        "separators": ("visdrone", "a.txt", "1" + "," * 10**6),
        "yaml aliases": ("yolo", "a.yaml", nested_aliases("names: *a9")),
        "xml entities": ("cvat", "a.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e9;</a>'),
    }
    for name, (format, file, content) in texts.items():
        yield name, format, write_files(folder / name, {file: content})
    yield "json", "coco", hollow(folder / "json" / "a.json")
    yield "text", "visdrone", hollow(folder / "text" / "a.txt")
    yield "yaml", "yolo", hollow(folder / "yaml" / "a.yaml", 2**23)
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("annotations.xml", "<a/>")
        archive.getinfo("annotations.xml").file_size = 2**31
    yield "zip", "cvat", folder / "a.zip"


def commands(folder, bundle):
    def importing(source, *options):
        return ["dataset", "import", source, folder / "out", *options]

    for name, format, source in label_files(folder):
        yield name, importing(source, "--format", format)
    for name in ("dataset.json", "frames.jsonl"):
        hollow(make(folder / name, [Record()]).root / name)
        yield name, ["dataset", "stats", folder / name]
    dataset = make(folder / "stored", [Record()])
    hollow(dataset.image_path(dataset.records[0]))
    yield "stored image", ["dataset", "dedupe", dataset.root]
    yield "photo file", importing(hollow(folder / "photo" / "a.jpg"))
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 60_000, 60_000)
    small = {"a.png": header, "a.jpg": jpeg().data}
    small["a.yaml"] = nested_aliases("node: {ros__parameters: {mount: *a9}}")
    write_files(folder / "small", small)
    yield "photo pixels", importing(folder / "small" / "a.png")
    photo = folder / "small" / "a.jpg"
    yield "csv", importing(photo, "--telemetry", hollow(folder / "a.csv"))
    yield "endless file", importing(photo, "--telemetry", "/dev/zero")
    yield "parameter aliases", importing(photo, "--params", folder / "small" / "a.yaml")
    database = sqlite3.connect(folder / "a.db3")
    database.executescript(
        "CREATE VIEW topics AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) "
        "SELECT id, 'a' AS name, 'b' AS type FROM n"
    )
    database.close()
    yield "sqlite view", importing(folder / "a.db3")
    for name, file in (("manifest", "manifest.json"), ("graph", "trunk.onnx")):
        hollow(shutil.copytree(bundle, folder / name) / file)
        yield name, ["model", "info", folder / name]


@pytest.fixture(scope="module")
def refusals(tmp_path_factory, blob_bundle):
    """Each command's error. Together they have half a gigabyte and 30 s of CPU time."""
    folder = tmp_path_factory.mktemp("limits")
    listed = json.dumps(dict(commands(folder, blob_bundle)), default=str)
    done = subprocess.run([sys.executable, "-c", CAPPED, listed], capture_output=True, text=True)
    left_behind = (folder / "out").exists()
    shutil.rmtree(folder)  # A backup would not find the files hollow.
    assert done.returncode == 0 and not left_behind, done.stdout + done.stderr
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("name", CAUSES)
def test_it_is_refused_quickly_under_a_memory_cap(refusals, name):
    assert CAUSES[name] in refusals[name]
