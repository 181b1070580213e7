"""Training on the held-out frames too, once they have done their judging."""

import pytest
from support.training import BY_ALTITUDE, HELD, differing, tiny_recipe, tiny_run

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.training.parents import Parent
from uav_domain_experts.training.train import train


def test_a_refit_keeps_the_verdicts_and_owns_up_to_the_frames(conflict, finished, tmp_path):
    changes = {
        "data": HELD,
        "model": {"conditioned": False, "start_from": str(finished.bundle.path)},
        "schedule": {"learning_rate": 1e-5},
        "experts": BY_ALTITUDE | {"schedule": {"steps": 50, "learning_rate": 0.003, "checks": 1}},
        "refit": {"steps": 6, "learning_rate": 1e-4},
    }
    bundle = train(tiny_recipe(conflict, **changes), tmp_path / "run", "cpu").bundle
    run = tiny_run(conflict, tmp_path / "run", **changes)
    judged = run.train()
    refitted = run.refit(judged, run.recipe.refit)

    assert list(bundle.manifest.heads) == list(judged.networks) != ["generalist"]
    written = Parent.load(bundle)
    weights = written.network.state_dict()
    assert differing(weights, judged.networks["generalist"].state_dict())
    assert not differing(weights, refitted.networks["generalist"].state_dict())
    for expert in refitted.networks.values():
        assert not [name for name in differing(weights, expert.state_dict()) if "stages" in name]
    assert len(written.seen - Parent.load(finished.bundle).seen) == 16
    held_out, validation = bundle.manifest.accuracy
    assert "before the model was trained on them" in held_out.method
    assert validation.ap50 > 80


def test_frozen_stages_stay_as_they_started(conflict, tmp_path):
    run = tiny_run(conflict, tmp_path / "run", model={"frozen_stages": 2})
    before = {name: value.clone() for name, value in run.network.state_dict().items()}
    changed = differing(before, run.train().networks["generalist"].state_dict())
    stages = {name.split(".")[1] for name in changed if name.startswith("stages.")}
    assert stages == {"2", "3"}
    with pytest.raises(TrainingError, match="frozen_stages can be at most 4"):
        tiny_run(conflict, tmp_path / "other", model={"frozen_stages": 5})
