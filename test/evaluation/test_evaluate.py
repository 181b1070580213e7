import json
from dataclasses import replace

import numpy as np
import pytest
from support.blob_model import SCORES, blob_image, write_blob_bundle
from support.labelled_blobs import FRAMES, blob_frame, perfect_results, write_dataset, write_json

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.domains import Band, Domain
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Dataset, Labels

HALF, TWO_THIRDS = 100 * 51 / 101, 100 * 67 / 101


def domains(scores):
    return {each["name"]: (each["frames"], each["ap50"]) for each in scores["domains"]}


def changed(**fields_by_frame):
    """The usual frames, with a field given for each."""
    for index, (record, image) in enumerate(map(blob_frame, range(FRAMES))):
        yield (
            replace(record, **{name: f(index, record) for name, f in fields_by_frame.items()}),
            image,
        )


def test_seadronessee_scores_as_pycocotools_scores_it(command, shared_data):
    source = shared_data / "seadronessee"
    assert command("dataset", "import", source, "sea").code == 0
    results = source / "detections" / "result_all_classes.json"
    scores = command("evaluate", "sea", "--detections", results, "--json").json
    assert (round(scores["ap"], 3), round(scores["ap50"], 3)) == (39.161, 70.888)
    assert sum(each["frames"] for each in [*scores["domains"], scores["unknown"]]) == 1547


def test_a_model_is_scored_overall_and_by_domain(command, dataset, blob_bundle):
    scores = command(
        "evaluate", dataset, "--model", blob_bundle, "--by", "altitude=30,80", "--json"
    ).json
    assert (scores["ap"], scores["ap50"]) == pytest.approx((TWO_THIRDS, TWO_THIRDS))
    assert list(domains(scores).items()) == [
        ("under30m", (0, None)),
        ("30-80m", (6, pytest.approx(100))),
        ("from80m", (6, pytest.approx(HALF))),
    ]
    assert scores["ap50_avg"] == pytest.approx((100 + HALF) / 2)
    assert scores["worst_domain"] == "from80m"
    assert scores["at_threshold"]["classes"]["person"]["recall"] == pytest.approx(200 / 3)


def test_the_text_names_the_worst_of_the_axes_that_vary(command, dataset, blob_bundle):
    done = command("evaluate", dataset, "--model", blob_bundle)
    assert "blob: AP 66.3, AP50 66.3, domain mean AP50 75.2" in done.out
    assert "from80m+under70deg (worst)" in done.out
    assert "day" not in done.out


def test_a_model_is_scored_below_its_own_threshold(command, dataset, tmp_path):
    strict = write_blob_bundle(tmp_path / "strict", threshold=0.99)
    scores = command("evaluate", dataset, "--model", strict, "--json").json
    assert scores["ap50"] == pytest.approx(TWO_THIRDS)
    assert scores["at_threshold"]["recall"] == 0


@pytest.mark.parametrize(
    ("options", "head"),
    [
        ([], "under80m"),
        (["--telemetry", "none"], "generalist"),
        (["--telemetry", "altitude=500"], "generalist"),
        (["--telemetry", "altitude=100"], "from80m"),
        (["--telemetry", "Altitude = 100", "--telemetry", "light=night"], "from80m+night"),
        (["--expert", "generalist"], "generalist"),
    ],
)
def test_false_telemetry_changes_the_head_and_not_the_domains(
    command, dataset, blob_bundle, options, head
):
    scores = command(
        "evaluate", dataset, "--model", blob_bundle, "--by", "altitude=80", "--json", *options
    ).json
    assert scores["suggestions"][0]["point"]["threshold"] == pytest.approx(SCORES[head], abs=1e-3)
    assert [each["frames"] for each in scores["domains"]] == [6, 6]


@pytest.mark.parametrize(
    ("known", "options", "head"),
    [
        ({}, [], "from80m+night"),
        ({"camera": Camera(640, 512, 8000, 8000, 320, 256)}, [], "from80m+night"),
        ({"state": FlightState(altitude_m=60)}, [], "under80m"),
        ({"state": FlightState(night=False)}, [], "from80m"),
        ({}, ["--telemetry", "none"], "generalist"),
    ],
)
def test_coarse_labels_pick_the_expert(command, blob_bundle, tmp_path, known, options, head):
    record, image = blob_frame(0)
    label = Domain(Band(low=80), night=True)
    record = replace(record, **{"state": FlightState(), "label_domain": label, **known})
    write_dataset(tmp_path / "coarse", [(record, image)])
    scores = command("evaluate", "coarse", "--model", blob_bundle, "--json", *options).json
    assert scores["suggestions"][0]["point"]["threshold"] == pytest.approx(SCORES[head], abs=1e-3)


def test_classes_join_by_name_and_can_be_renamed(command, blob_bundle, tmp_path):
    frames = list(changed(labels=lambda _, record: record.labels.renumbered([1])))
    write_dataset(tmp_path / "swapped", frames, ("Car", "Person"))
    write_dataset(tmp_path / "other", frames, ("car", "walker"))
    model = ("--model", blob_bundle, "--json")
    assert command("evaluate", "swapped", *model).json["ap50"] == pytest.approx(TWO_THIRDS)
    unjoined = command("evaluate", "other", *model)
    assert unjoined.json["ap50"] == 0
    assert "no class for walker" in unjoined.err
    renamed = command("evaluate", "other", *model, "--rename", "person=walker")
    assert renamed.json["ap50"] == pytest.approx(TWO_THIRDS)


def test_held_out_frames_are_scored_by_default_and_leaks_are_named(command, blob_bundle, tmp_path):
    record, _ = blob_frame(0)
    scenes = (
        np.random.default_rng(0).integers(0, 200, (3, 8, 10), np.uint8).repeat(64, 1).repeat(64, 2)
    )
    chosen = (("train", 0), ("val", 0), ("val", 1), ("val", 2))
    frames = [(replace(record, id=i, split=s), scenes[n]) for i, (s, n) in enumerate(chosen)]
    write_dataset(tmp_path / "leaky", frames)
    write_dataset(tmp_path / "more", [(record, scenes[1])])
    model = ("evaluate", "leaky", "--model", blob_bundle, "--json")
    done = command(*model)
    assert (done.json["split"], done.json["frames"], done.json["unseen"]["frames"]) == ("val", 3, 2)
    assert "1 of the 3 scored frames" in done.err
    assert "2 of the 3 scored frames" in command(*model, "--trained-on", "more").err
    assert "2 of the 4 scored frames" in command(*model, "--split", "all").err
    assert command(*model, "--no-leak-check").json["warnings"] == []


def test_drafts_and_unlabelled_frames_are_not_scored(command, blob_bundle, tmp_path):
    def labels(index, record):
        return {0: None, 1: Labels.of(draft=True)}.get(index, record.labels)

    write_dataset(tmp_path / "partly", list(changed(labels=labels)))
    done = command("evaluate", "partly", "--model", blob_bundle, "--json")
    assert done.json["frames"] == FRAMES - 2
    assert "1 have no labels, and 1 have a model's labels" in done.err


def test_labels_that_a_model_drew_get_a_warning(command, blob_bundle, tmp_path):
    def labels(index, record):
        return replace(record.labels, by_model=np.full(len(record.labels), index < 3))

    write_dataset(tmp_path / "set", list(changed(labels=labels)))
    (warning,) = command("evaluate", "set", "--model", blob_bundle, "--json").json["warnings"]
    assert warning.startswith("3 of the 18 labels were drawn by a model")
    compared = command("evaluate", "set", "--model", blob_bundle, "--model", blob_bundle).out
    assert "biased labels" in compared and "unclear" not in compared


def test_a_results_file_is_scored_on_the_splits_that_it_covers(command, tmp_path):
    write_dataset(tmp_path / "split", list(changed(split=lambda i, _: "test" if i < 4 else "val")))
    write_json(tmp_path / "some.json", perfect_results(range(2)))
    scores = command(
        "evaluate", "split", "--detections", "some.json", "--no-leak-check", "--json"
    ).json
    assert (scores["split"], scores["frames"], scores["ap50"]) == ("test", 4, pytest.approx(HALF))
    assert (
        "not being scored"
        in command("evaluate", "split", "--detections", "some.json", "--split", "val").err
    )


@pytest.mark.parametrize("image_id", [str, "frame{:02d}".format, "frame{:02d}.png".format])
def test_results_may_name_their_images_in_other_ways(command, dataset, tmp_path, image_id):
    shift = 0 if image_id is str else 100
    results = [
        {**each, "image_id": image_id(each["image_id"] - shift)} for each in perfect_results()
    ]
    (tmp_path / "r.json").write_text(json.dumps({"annotations": results}), encoding="utf-8-sig")
    assert command("evaluate", dataset, "--detections", "r.json", "--json").json[
        "ap"
    ] == pytest.approx(100)


def test_an_empty_results_file_scores_zero(command, dataset, tmp_path):
    write_json(tmp_path / "r.json", [])
    done = command("evaluate", dataset, "--detections", "r.json", "--json", "--report", "r.html")
    assert (done.json["ap"], done.json["suggestions"][0]["point"]) == (0, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 7}, "image 7"),
        ({"category_id": 0}, "categories [0] are not among the dataset's (1 person, 2 car)"),
        ({"bbox": [0, 0, -1, 5]}, "bbox"),
        ({"bbox": [0, 0, 5]}, "bbox"),
        ({"score": float("nan")}, "score"),
        ({"score": None}, "score"),
    ],
)
def test_a_wrong_results_file_is_refused_with_its_cause(
    command, dataset, tmp_path, change, message
):
    write_json(tmp_path / "r.json", [{**perfect_results()[0], **change}])
    done = command("evaluate", dataset, "--detections", "r.json", "--json")
    assert (done.code, done.out) == (1, "")
    assert message in done.err


def test_thresholds_are_suggested(command, dataset, blob_bundle):
    def suggested(*options):
        scores = command("evaluate", dataset, "--model", blob_bundle, "--json", *options).json
        point = scores["suggestions"][1]["point"]
        return point and round(point["threshold"], 3)

    assert suggested("--recall", "30") == suggested("--recall", "0.3") == SCORES["from80m"]
    assert suggested("--recall", "60", "--class", "person") == SCORES["under80m"]
    assert suggested("--recall", "90") is None
    assert suggested("--false-alarms", "0") == SCORES["under80m"]


def test_the_gate_fails_on_one_domain_even_when_the_total_rises(
    command, dataset, blob_bundle, tmp_path
):
    write_json(tmp_path / "high.json", perfect_results(range(3, FRAMES)))
    both = (
        "evaluate",
        dataset,
        "--model",
        blob_bundle,
        "--detections",
        "high.json",
        "--by",
        "altitude=80",
    )
    failed = command(*both, "--max-drop", "1", "--json")
    scores = json.loads(failed.out)
    assert failed.code == 3
    assert scores["others"][0]["ap50"] > scores["ap50"]
    assert {each["domain"] for each in scores["regressions"]} == {"under80m"}
    assert "high.json: AP50 fell from 100.00 to 50.50 in under80m" in failed.err
    assert command(*both, "--max-drop", "50").code == 0
    assert 'Gain of "high.json" over "blob", with 95 % intervals' in command(*both).out


@pytest.mark.parametrize(
    ("models", "names"),
    [
        ("a/bundle", ["mine"]),
        ("a/bundle int8", ["bundle", "int8"]),
        ("a/bundle b/bundle c/bundle", ["a/bundle", "b/bundle", "yours"]),
        ("int8 int8", ["int8 #1", "int8 #2"]),
    ],
)
def test_a_model_goes_by_its_own_name_unless_another_has_it(command, tmp_path, models, names):
    for folder in set(models.split()):
        write_blob_bundle(tmp_path / folder, name="yours" if folder == "c/bundle" else "mine")
    write_dataset(tmp_path / "set", [blob_frame(0)])
    first = command("evaluate", "set", "--json", *(f"--model={m}" for m in models.split())).json
    assert [each["model"] for each in (first, *first["others"])] == names


def test_the_gate_holds_a_model_to_saved_scores(command, dataset, blob_bundle, tmp_path):
    write_json(tmp_path / "perfect.json", perfect_results())
    perfect = ("evaluate", dataset, "--detections", "perfect.json")
    (tmp_path / "saved.json").write_text(command(*perfect, "--json").out)
    saved = ("--baseline", "saved.json")
    assert command(*perfect, *saved, "--json").json["regressions"] == []
    assert command("evaluate", dataset, "--model", blob_bundle, *saved).code == 3
    assert "the same --by" in command(*perfect, *saved, "--by", "light").err
    assert "coco protocol" in command(*perfect, *saved, "--protocol", "uavdt").err
    write_dataset(tmp_path / "fewer", map(blob_frame, range(1, FRAMES)))
    assert "other data" in command("evaluate", "fewer", "--model", blob_bundle, *saved).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "speed"], "unknown axis"),
        (["--by", "altitude=80,30"], "rising"),
        (["--by", "altitude=" + ",".join(map(str, range(2000)))], "more than 1000 domains"),
        (["--weight", "high=2"], "no domain is called 'high'"),
        (["--weight", "high"], "--weight from80m=2"),
        (["--weight", "all=heavy"], "a weight is a number"),
        (["--split", "test"], "no frames in the split"),
        (["--recall", "120"], "at most 100"),
        (["--class", "boat"], "no class is called 'boat'"),
        (["--rename", "person=boat"], "no class 'boat'"),
        (["--rename", "boat=person"], "no model has a class 'boat'"),
        (["--telemetry", "altitude=high"], "altitude=METRES"),
        (["--max-drop", "1"], "second model"),
        (["--expert", "nobody"], "unknown expert"),
    ],
)
def test_a_wrong_option_is_refused(command, dataset, blob_bundle, options, message):
    done = command("evaluate", dataset, "--model", blob_bundle, *options)
    assert (done.code, done.out) == (1, "")
    assert message in done.err


@pytest.mark.parametrize(
    ("labels", "image", "classes", "message"),
    [
        (None, blob_image(), ("person",), "1 have no labels"),
        (Labels.of(), blob_image(), ("person",), "no labelled object"),
        (blob_frame(0)[0].labels, None, ("person",), "without their images"),
        (blob_frame(0)[0].labels, blob_image(), ("boat",), "--rename"),
        (
            blob_frame(0)[0].labels,
            np.full((64, 64, 3), (0, 0, 200), np.uint8),
            ("person",),
            "colour",
        ),
    ],
)
def test_a_dataset_that_cannot_be_scored_says_why(
    command, blob_bundle, tmp_path, labels, image, classes, message
):
    write_dataset(tmp_path / "set", [(replace(blob_frame(0)[0], labels=labels), image)], classes)
    assert message in command("evaluate", "set", "--model", blob_bundle).err


def test_something_to_score_must_be_named(command, dataset):
    assert "--model" in command("evaluate", dataset).err


def test_results_numbered_for_another_source_are_refused(command, dataset, tmp_path):
    first, second = Dataset.open(dataset).records[:2]
    box = {"image_id": first.id, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.5}
    for record, code in ((first, 0), (second, 1)):
        write_json(tmp_path / "r.json", [box | {"file_name": record.name}])
        done = command("evaluate", dataset, "--detections", tmp_path / "r.json")
        assert done.code == code
    assert "numbered for another source" in done.err


def test_a_class_is_found_in_any_case_and_before_a_model_runs(command, dataset, blob_bundle):
    start = "evaluate", dataset, "--model", blob_bundle, "--class"
    assert command(*start, "Person", "--json").json["suggestions"][0]["goal"].endswith("for person")
    assert "Running" not in command(*start, "boat").err


def test_results_whose_classes_are_in_another_order_are_refused(command, dataset, tmp_path):
    labelled = Dataset.open(dataset)
    box = {"image_id": labelled.records[0].id, "bbox": [0, 0, 9, 9], "score": 0.5}
    own = labelled.category_ids[labelled.class_names.index("person")]
    for category, code in ((own, 0), (own + 1, 1)):
        write_json(
            tmp_path / "r.json", [box | {"category_id": category, "category_name": "Person"}]
        )
        done = command("evaluate", dataset, "--detections", tmp_path / "r.json")
        assert done.code == code
    assert f"its Person is category {own + 1}" in done.err
