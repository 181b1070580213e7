from support.datasets import make, varied_records

from uav_domain_experts.core.domains import Axis
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.stats import Advice, dataset_stats
from uav_domain_experts.datasets.store import Labels, Record


def frames(count, altitude_m, objects=None):
    labels = None if objects is None else Labels.of([[0, 0, 1, 1]] * objects, [0] * objects)
    return [(Record(state=FlightState(altitude_m, 80.0), labels=labels), None)] * count


def test_frames_and_objects_are_counted_by_number_or_by_label(tmp_path):
    draft = Record(labels=Labels.of([[0, 0, 1, 1]], [0], checked=[False], draft=True))
    stats = dataset_stats(make(tmp_path / "d", [*varied_records(), draft]))
    assert len(stats.domains) == 12
    assert {d.name: (d.frames, d.objects) for d in stats.domains if d.frames} == {
        "30-80m+from70deg+day": (1, 2),
        "30-80m+under70deg+night": (1, 1),
        "from80m+under70deg+night": (1, 0),
    }
    assert (stats.unknown_domain.frames, stats.unchecked_frames) == (1, 1)
    assert stats.classes == {"person": 1, "car": 2}


def test_the_thinnest_domain_is_to_be_flown_first(tmp_path):
    dataset = make(tmp_path / "d", frames(1, 20.0, 2) + frames(14, 50.0, 2) + frames(3, 90.0))
    assert dataset_stats(dataset, [Axis.parse("altitude")]).fly_next == [
        Advice("from80m", 100.0, None, None, frames=5, to_label=3),
        Advice("under30m", 15.0, None, None, frames=4, to_label=0),
    ]


def test_without_labels_frames_decide_and_an_unknown_axis_is_left_out(tmp_path):
    stats = dataset_stats(make(tmp_path / "d", frames(6, 20.0) + frames(6, 50.0)))
    assert (len(stats.domains), stats.unknown_domain.frames) == (6, 0)
    assert (len(stats.fly_next), {advice.frames for advice in stats.fly_next}) == (4, {2})


def test_an_empty_dataset_has_nothing_to_say(tmp_path):
    stats = dataset_stats(make(tmp_path / "d", []))
    assert (stats.frames, stats.domains, stats.fly_next) == (0, [], [])
