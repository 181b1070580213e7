import json

import pytest
from support.blob_model import FOCAL_PX, SCORES, blob_image
from support.datasets import make, snapshot, varied_records, write_files
from typer.testing import CliRunner

from uav_domain_experts.cli.main import app
from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.domains import Band, Domain
from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.messages.codecs import encode_image


def run(*arguments):
    result = CliRunner().invoke(app, ["dataset", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def report(*arguments):
    return json.loads(run(*arguments, "--json"))


@pytest.fixture
def cards(tmp_path):
    images = [encode_image(blob_image((cell, cell))).data for cell in (5, 20)]
    return [
        write_files(tmp_path / name, {"1.jpg": image, "2.jpg": image})
        for name, image in zip(("monday", "tuesday"), images, strict=True)
    ]


def test_the_whole_round_in_json(tmp_path, cards, blob_bundle):
    data, work = tmp_path / "data", tmp_path / "work"
    assert report("import", cards[0], data, "--altitude", 50)["with_altitude"] == 2
    assert report("import", cards[1], data, "--altitude", 100, "--append")["frames"] == 2
    assert report("dedupe", data)["set_aside"] == 2
    assert report("prelabel", data, work, "--model", blob_bundle)["boxes"] == 2
    assert report("labels", data, work)["still_unchecked"] == 2
    assert report("labels", data, work, "--all-checked")["accepted"] == 2
    assert report("split", data)["frames"] == {"train": 1, "val": 1}
    assert "nothing can be scored, in: " in run("split", data, "--check")
    domains = report("stats", data, "--by", "altitude=80")["domains"]
    assert [(each["name"], each["objects"]) for each in domains] == [
        ("under80m", 1),
        ("from80m", 1),
    ]
    assert report("export", "--format", "YOLO", data, tmp_path / "yolo")["frames"] == 2
    assert report("merge", data, tmp_path / "copy")["frames"] == 4
    assert report("dedupe", data, "--restore") == {"restored": 2}


def test_the_whole_round_in_words(tmp_path, cards, blob_bundle):
    data, work = tmp_path / "data", tmp_path / "work"
    assert "Added 2 frames" in run("import", cards[0], data, "--altitude", 50, "--pitch", 80)
    assert "2 more were there already" in run("import", cards[0], data, "--append")
    assert "at 15 m, looking 35 degrees down" in run("stats", data)
    assert "Would set aside 1 of 2 frames" in run("dedupe", data, "--dry-run")
    assert "1 held-out frames have a near-duplicate" in run("split", data, "--by", "run")
    assert f"Flights in val: {cards[0].name}\n" in run("split", data, "--check")
    blank = run("prelabel", data, tmp_path / "blank", "--model", blob_bundle)
    assert "1 model-labelled boxes" in blank and "1 held-out frames have none" in blank
    drafted = run("prelabel", data, work, "--model", blob_bundle, "--draft-held-out")
    assert "2 model-labelled boxes" in drafted
    assert "2 of those have not been checked" in run("merge", data, tmp_path / "copy")
    assert "2 frames are untouched" in run("labels", data, work)
    assert "Wrote 2 frames" in run("export", data, tmp_path / "bag", "--format", "rosbag")


@pytest.mark.parametrize("records", [[], varied_records()])
def test_stats_print_names_as_they_are(tmp_path, records):
    dataset = make(tmp_path / "d", records, ["[bold]person", "car"])
    assert "[bold]person" in run("stats", dataset.root)


@pytest.mark.parametrize("count", [2, 3])
def test_a_merge_adds_to_its_last_dataset_only_when_asked(tmp_path, count):
    datasets = [make(tmp_path / name, [Record(name=name)]).root for name in "abc"[:count]]
    before = snapshot(datasets[-1])
    with pytest.raises(DatasetError, match="name a new folder"):
        run("merge", *datasets)
    assert snapshot(datasets[-1]) == before
    assert report("merge", *datasets, "--append")["frames"] == count - 1


def test_coarse_labels_pick_the_expert_and_no_lens_rescales_them(tmp_path, blob_bundle):
    high_by_night = Domain(altitude_m=Band(low=80), night=True)
    record = Record(label_domain=high_by_night, camera=Camera.centred(640, 512, 4 * FOCAL_PX))
    root = make(tmp_path / "d", [(record, blob_image((5, 5)))]).root
    run("prelabel", root, tmp_path / "work", "--model", blob_bundle)
    (score,) = Dataset.open(root).records[0].labels.scores
    assert score == pytest.approx(SCORES["from80m+night"], abs=0.01)
    detected = CliRunner().invoke(app, ["detect", str(root), "--model", str(blob_bundle), "--json"])
    assert json.loads(detected.stdout)["experts"] == {"from80m+night": 1}
