"""What every command that writes must do: take any path, and leave nothing half made."""

import json
import signal
import subprocess
import sys
import unicodedata

import pytest
from support.blob_model import blob_image, write_blob_bundle
from support.datasets import make, snapshot, write_files
from support.recordings import write_video
from typer.testing import CliRunner

from uav_domain_experts.cli.main import app
from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Dataset, Labels, Record
from uav_domain_experts.messages.codecs import encode_image

ODD = "vol d'été [1] 50%d #2? 東京"
PHOTO = encode_image(blob_image((5, 5))).data
SIGNALLED = """
import os, sys
from uav_domain_experts.cli.main import main
from uav_domain_experts.datasets.writer import DatasetWriter

def add_then_signal(*arguments, add=DatasetWriter.add, number=int(sys.argv.pop())):
    add(*arguments)
    os.kill(os.getpid(), number)

DatasetWriter.add = add_then_signal
main()
"""


def report(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def labelled(root, name="a.jpg"):
    labels = Labels.of([[80, 80, 96, 96]], [0])
    record = Record(name=name, flight=root.name, state=FlightState(50, 60), labels=labels)
    return make(root, [(record, blob_image((5, 5))), (Record(), blob_image((9, 9)))]).root


def test_paths_with_spaces_accents_and_signs_work_everywhere(tmp_path):
    folder = tmp_path / ODD
    model = ("--model", write_blob_bundle(folder / f"model {ODD}"))
    data = labelled(folder / ODD, f"{ODD}.jpg")
    for format in ("coco", "peopleongrass", "yolo", "labelme", "cvat", "rosbag"):
        out, back = folder / f"{format} {ODD}", folder / f"back from {format} {ODD}"
        report("dataset", "export", data, out, "--format", format, "--labelled")
        found = report("dataset", "import", out, back)
        assert (found["frames"], found["without_image"]) == (1, 0), format
    report("replay", folder / f"rosbag {ODD}", *model, "--out", folder / f"replay {ODD}")
    report("dataset", "prelabel", data, folder / f"work {ODD}", *model)
    assert (
        report("dataset", "labels", data, folder / f"work {ODD}", "--all-checked")["checked"] == 1
    )
    video, results = folder / f"{ODD}.mp4", folder / f"{ODD}.json"
    report("detect", data, *model, "--annotated", video, "--results", results)
    assert report("evaluate", data, "--detections", results)["ap50"] == pytest.approx(100)
    assert report("dataset", "import", video, folder / f"video {ODD}")["frames"] == 2


@pytest.mark.parametrize(("on_disk", "written"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_name_is_found_however_its_accents_are_stored(tmp_path, on_disk, written):
    file, name = (unicodedata.normalize(form, "forêt.jpg") for form in (on_disk, written))
    coco = {"images": [{"id": 1, "file_name": name}], "categories": []}
    write_files(tmp_path / "coco", {file: PHOTO, "a.json": coco})
    assert report("dataset", "import", tmp_path / "coco", tmp_path / "a")["without_image"] == 0
    write_files(tmp_path / "card", {file: PHOTO, "a.csv": f"file,altitude_m\n{name},60"})
    assert report("dataset", "import", tmp_path / "card", tmp_path / "b")["with_altitude"] == 1


def test_a_name_that_is_not_in_utf8_is_refused(tmp_path):
    latin = "\udce9t\udce9"
    card = write_files(tmp_path / "card", {f"{latin}.jpg": PHOTO})
    video = write_video(tmp_path / "a.mp4", frames=2).rename(tmp_path / f"{latin}.mp4")
    for source in (card, video):
        with pytest.raises(UavExpertsError, match="in UTF-8: rename it"):
            report("dataset", "import", source, tmp_path / "out")


@pytest.mark.parametrize(
    "command",
    [
        "dataset import card out",
        "dataset import card data --append",
        "dataset merge data out",
        "dataset dedupe data",
        "dataset split data --by run",
        "dataset prelabel data out --model MODEL",
        "dataset export data out --format coco",
        "dataset export data out --format rosbag",
        "detect card --model MODEL --annotated out --results out.json",
        "detect card --model MODEL --annotated out.mp4",
    ],
)
def test_ctrl_c_leaves_everything_as_it_was(tmp_path, monkeypatch, blob_bundle, command):
    def interrupting(items, description, total=None):
        yield next(iter(items))
        raise KeyboardInterrupt

    for module in ("dataset_curation", "dataset_labelling", "dataset_transfer", "detect"):
        monkeypatch.setattr(f"uav_domain_experts.cli.{module}.progress", interrupting)
    monkeypatch.chdir(tmp_path)
    labelled(tmp_path / "data")
    write_files(tmp_path / "card", {"1.jpg": PHOTO, "2.jpg": PHOTO})
    before = snapshot(tmp_path)
    arguments = [str(blob_bundle) if word == "MODEL" else word for word in command.split()]
    assert CliRunner().invoke(app, arguments).exit_code == 130
    assert snapshot(tmp_path) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["card", "data"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_that_looks_finished(tmp_path, number):
    card = write_files(tmp_path / "card", {"1.jpg": PHOTO, "2.jpg": PHOTO})
    arguments = ["dataset", "import", card, tmp_path / "out"]
    done = subprocess.run([sys.executable, "-c", SIGNALLED, *arguments, str(int(number))])
    left = [path.name for path in tmp_path.iterdir() if path != card]
    if number == signal.SIGTERM:
        assert (done.returncode, left) == (143, [])
    else:
        assert [name.startswith(".partial-") for name in left] == [True]
    report(*arguments)
    assert len(Dataset.open(tmp_path / "out").records) == 2
