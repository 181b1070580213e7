import pytest


@pytest.fixture(scope="session")
def conflict(tmp_path_factory):
    from support.training import conflicting_flights, write_frames

    return write_frames(tmp_path_factory.mktemp("data") / "conflict", conflicting_flights())


@pytest.fixture(scope="session")
def finished(conflict, tmp_path_factory):
    """The outcome of a whole run on the conflicting domains. The model is told no telemetry."""
    from support.training import BY_ALTITUDE, HELD, tiny_recipe

    from uav_domain_experts.training.train import train

    recipe = tiny_recipe(
        conflict,
        credits=["Squares."],
        data=HELD,
        model={"conditioned": False},
        schedule={"steps": 120, "batch": 8},
        experts=BY_ALTITUDE | {"schedule": {"steps": 50, "learning_rate": 0.003, "checks": 1}},
    )
    return train(recipe, tmp_path_factory.mktemp("runs") / "finished", "cpu")
