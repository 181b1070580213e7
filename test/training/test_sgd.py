"""The optimiser of the Drone LAMS recipe."""

import pytest
from support.training import differing, flight, tiny_run, write_frames

from uav_domain_experts.core.domains import EVERYWHERE
from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.training.recipe_files import read_recipe


def test_sgd_goes_on_from_its_saved_momentum(tmp_path):
    schedule = {"optimiser": "sgd", "learning_rate": 0.01, "weight_decay": 5e-4, "batch": 2}
    dataset = write_frames(tmp_path / "data", flight("a", 4))
    run = tiny_run(dataset, tmp_path / "run", schedule=schedule)
    first = run.stepper(run.network, run.recipe.schedule)
    first.step(0, EVERYWHERE)
    saved = {name: value.clone() for name, value in first.state().items()}
    assert "moments/0.momentum_buffer" in saved
    first.step(1, EVERYWHERE)
    unbroken = {name: value.clone() for name, value in first.state().items()}
    second = run.stepper(run.network, run.recipe.schedule)
    second.restore(saved)
    second.step(1, EVERYWHERE)
    assert differing(saved, unbroken) and not differing(second.state(), unbroken)


def test_sgd_does_not_take_the_rates_that_are_meant_for_adamw():
    with pytest.raises(UavExpertsError, match="sgd needs"):
        read_recipe("colour", changes=["schedule.optimiser=sgd"])
