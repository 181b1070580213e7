from pathlib import Path

import pytest
from support.labelled_blobs import command  # noqa: F401
from support.training import examples_of, reader_of, squares, write_frames

from uav_domain_experts.core.domains import Axis, Band, Domain
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Labels
from uav_domain_experts.networks.families import network_class
from uav_domain_experts.training.bands import expert_axes
from uav_domain_experts.training.recipe import Experts
from uav_domain_experts.training.recipe_files import read_recipe, shipped_recipes

START = "name: mine\ncamera: {kind: thermal}\n"


def written(folder, text, encoding="utf-8"):
    (folder / "recipe.yaml").write_bytes(text.encode(encoding))
    return folder / "recipe.yaml"


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_shipped_recipe_is_valid_and_documented(name):
    model = read_recipe(name).model
    assert model.variant in network_class(model.family).variants
    assert f"`{name}`" in (Path(__file__).parents[2] / "docs" / "training.md").read_text()


def test_shipped_recipes_are_found_where_pip_and_colcon_put_them(tmp_path):
    recipe = tmp_path / "share/uav_domain_experts/config/recipes/one.yaml"
    recipe.parent.mkdir(parents=True)
    recipe.touch()
    package = tmp_path / "lib/python3.12/site-packages/uav_domain_experts"
    assert shipped_recipes(package) == {"one": recipe}


def test_paths_start_from_the_recipe_and_options_from_the_working_folder(tmp_path):
    text = START + "data: {dataset: ../data}\nmodel: {start_from: thermal, teacher: runs/big}\n"
    recipe = read_recipe(written(tmp_path, text))
    assert recipe.data.dataset == tmp_path / "../data"
    assert (recipe.model.start_from, recipe.model.teacher) == ("thermal", f"{tmp_path}/runs/big")
    changes = ["model.teacher=big", "schedule.steps=7", "augmentation.zoom=[0.5, 2]"]
    recipe = read_recipe(written(tmp_path, text), Path("here"), changes)
    assert (recipe.data.dataset, recipe.model.teacher) == (Path("here"), "big")
    assert (recipe.schedule.steps, recipe.augmentation.zoom) == (7, (0.5, 2))
    assert read_recipe("thermal", changes=["experts=null"]).experts is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_reads_as_people_type_it(tmp_path, encoding):
    text = START + (
        "description: Zürich\ndata:\n  held_out: [2021-01-15, 0000137, no, 10:30]\n"
        "model: {pretrained: no}\nschedule: {learning_rate: 3e-4, steps: 20_000}\naugmentation:\n"
    )
    recipe = read_recipe(written(tmp_path, text.replace("\n", "\r\n"), encoding))
    assert recipe.data.held_out == ("2021-01-15", "0000137", "no", "10:30")
    assert (recipe.description, recipe.model.pretrained) == ("Zürich", False)
    assert (recipe.schedule.learning_rate, recipe.schedule.steps) == (3e-4, 20000)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is not a recipe"),
        ("name: [", "as YAML"),
        ("[" * 5000, "as YAML"),
        ("#" * 70000, "byte limit"),
        ("name: !!python/name:os.getcwd ''", "as YAML"),
        ("name: ../up\ncamera: {kind: thermal}", "name: it names the run's folder"),
        ("name: my model\ncamera: {kind: thermal}", "as in my-model .found 'my model'"),
        (START + "seed: 1\nseed: 2", "line 4 repeats 'seed'"),
        (START + "schedule: {step: 5}", "schedule.step: unknown key$"),
        (START + "schedule: {learning_rate: nan}", "finite"),
        (START + "model: {input_size: [640, 500]}", "multiple of 32"),
        (START + "augmentation: {zoom: [2, 3]}", "zoom runs from"),
        (START + "experts: {split: altitude}", "such as altitude@4"),
        (START + "experts: {split: speed@4}", "unknown axis 'speed'"),
        (START + "experts: {split: pitch-angle@4}", "names an axis twice"),
        (START + "experts: {split: 3xlight@4}", "light none"),
        (START + "experts: {split: 99xpitch@4}", "2 to 12 bands"),
        (START + "experts: {split: pitch@4, bands_by: objects}", "needs a number of bands"),
        (START + "experts: {split: 3xpitch@4, edges: {pitch: [5]}}", "cannot use them"),
        (START + "experts: {split: pitch@4, edges: {pitch: [60, 30]}}", "rising edges"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_recipe_says_what_is_wrong(tmp_path, text, words):
    with pytest.raises(TrainingError, match=words):
        read_recipe(written(tmp_path, text))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["thermel"], "thermal, thermal-large"),
        (["colour"], "give --dataset"),
        (["colour", "--set", "steps"], "such as schedule.steps=500"),
        (["colour", "--set", "name.x=1"], "name is not a section"),
        (["colour", "--set", "refit=true"], "refit: expected a section, such as"),
        (["colour", "--device", "tpu"], "auto, cpu, cuda"),
    ],
)
def test_the_command_reports_mistakes_in_one_line(command, tmp_path, arguments, words):  # noqa: F811
    done = command("train", *arguments)
    assert (done.code, done.out, words in done.err) == (1, "", True)
    assert not list(tmp_path.iterdir())


def axes_of(folder, frames, **settings):
    return expert_axes(
        Experts(**settings), examples_of(reader_of(write_frames(folder / "d", frames)))
    )


def at(altitude_m, objects=1):
    labels = Labels.of([[1, 1, 9, 9]] * objects, [0] * objects)
    return squares(altitude_m, FlightState(altitude_m, 60, False), labels=labels)


@pytest.mark.parametrize(
    ("split", "edges"),
    [("3xAltitude@backbone", (37, 70)), ("6xaltitude@0", (20.5, 37, 53.5, 70, 86.5))],
)
def test_equal_ranges_are_the_papers_own(tmp_path, split, edges):
    assert axes_of(tmp_path, map(at, (4, 10, 103)), split=split) == [Axis("altitude", edges)]


def test_equal_object_counts_cut_between_the_altitudes_flown(tmp_path):
    frames = [at(10, 6), at(20, 3), at(30, 3), at(40, 2), at(50, 2), at(100, 2)]
    axes = axes_of(tmp_path, frames, split="3xaltitude@4", bands_by="objects")
    assert axes == [Axis("altitude", (15, 35))]


def test_the_papers_words_and_given_edges(tmp_path):
    axes = axes_of(tmp_path, [at(10)], split="Altitude-angle-time@4", edges={"pitch": [45]})
    assert axes == [Axis("altitude", (30, 80)), Axis("pitch", (45,)), Axis("light")]


def test_one_altitude_cannot_be_cut(tmp_path, caplog):
    assert axes_of(tmp_path, [at(50)], split="3xaltitude-light@4") == [Axis("light")]
    assert "cannot be cut by altitude" in caplog.text


def test_a_number_of_bands_needs_numbers(tmp_path):
    labelled = squares(0, FlightState(), label_domain=Domain(Band(high=30)))
    with pytest.raises(TrainingError, match="only domain labels"):
        axes_of(tmp_path, [labelled], split="3xaltitude@4")
