"""Stopping and going on, and several processes, against one unbroken process."""

import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
from support.training import (
    BY_ALTITUDE,
    CPU,
    HELD,
    conflicting_flights,
    differing,
    tiny_recipe,
    tiny_run,
    torch,
    write_frames,
    write_recipe,
)

from uav_domain_experts.core.domains import GENERALIST
from uav_domain_experts.core.errors import SettingError, TrainingError
from uav_domain_experts.training import fit
from uav_domain_experts.training.run import Run
from uav_domain_experts.training.step import under
from uav_domain_experts.training.train import train

ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def best_weights(folder):
    return {
        f"{file.stem}/{name}": value
        for file in (folder / "checkpoints").glob("*.safetensors")
        for name, value in under(safetensors.torch.load_file(file), "best/").items()
    }


def test_a_killed_run_ends_where_an_unbroken_one_does(conflict, tmp_path, caplog):
    changes = {
        "data": HELD,
        "schedule": {"steps": 60, "checks": 4},
        "experts": BY_ALTITUDE | {"schedule": {"steps": 6, "checks": 1}},
    }
    recipe, killed = write_recipe(tmp_path / "r.yaml", conflict, **changes), tmp_path / "killed"
    command = [sys.executable, "-m", "uav_domain_experts", "train", recipe, "--out", killed]
    with subprocess.Popen([*command, "--device", "cpu"], env=os.environ | ONE_THREAD) as process:
        checkpoint = killed / "checkpoints" / f"{GENERALIST}.safetensors"
        while process.poll() is None and not checkpoint.exists():
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL

    with caplog.at_level("INFO"):
        tiny_run(conflict, killed, **changes).train()
    assert "generalist goes on from step" in caplog.text
    tiny_run(conflict, tmp_path / "whole", **changes).train()
    assert not differing(best_weights(killed), best_weights(tmp_path / "whole"))


@pytest.mark.parametrize(
    "model", [{}, {"family": "faster-rcnn", "variant": "resnet18"}], ids=["realtime", "faster-rcnn"]
)
def test_a_stop_between_checks_loses_nothing_even_where_steps_are_random(
    conflict, tmp_path, monkeypatch, model
):
    recipe = tiny_recipe(conflict, data=HELD, model=model, schedule={"steps": 3, "batch": 2})
    monkeypatch.setattr("uav_domain_experts.training.judge.Judge.ap", lambda *_: 1.0)
    Run(recipe, tmp_path / "whole", CPU).train()

    def interrupting(steps, description):
        yield steps[0]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fit, "_SECONDS_PER_CHECKPOINT", 0)
        Run(recipe, tmp_path / "broken", CPU, interrupting).train()
    taken = []
    Run(recipe, tmp_path / "broken", CPU, lambda steps, _: taken.extend(steps) or steps).train()
    assert taken == [1, 2]
    assert not differing(best_weights(tmp_path / "broken"), best_weights(tmp_path / "whole"))


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = (
        f"torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    done = subprocess.run(
        [sys.executable, "-m", *launcher.split(), *arguments],
        env=os.environ | ONE_THREAD | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_two_processes_agree_with_one_at_the_usual_rate_in_float64(conflict, tmp_path):
    experts = BY_ALTITUDE | {"split": "altitude@2", "schedule": {"steps": 3, "checks": 1}}
    changes = {"data": HELD, "schedule": {"steps": 8, "batch": 8}, "experts": experts}
    recipe = write_recipe(tmp_path / "r.yaml", conflict, **changes)
    torchrun(Path(__file__).parents[1] / "support" / "in_float64.py", recipe, tmp_path)
    one, two = best_weights(tmp_path / "alone"), best_weights(tmp_path / "together")
    name = "head.output.weight"
    assert (one[f"from80m/{name}"] - one[f"{GENERALIST}/{name}"]).abs().max() > 1e-4
    torch.testing.assert_close(two, one, rtol=0, atol=1e-8)


def test_the_command_in_two_processes_agrees_with_one(conflict, tmp_path):
    rate = 1e-5  # At a usual rate, Adam blows float32's rounding errors up within a few steps.
    changes = {
        "data": HELD,
        "schedule": {"steps": 6, "batch": 8, "learning_rate": rate},
        "experts": BY_ALTITUDE
        | {"split": "altitude@2", "schedule": {"steps": 3, "checks": 1, "learning_rate": rate}},
    }
    recipe = write_recipe(tmp_path / "r.yaml", conflict, **changes)
    arguments = ["train", recipe, "--out", tmp_path / "two", "--device", "cpu"]
    done = torchrun("-m", "uav_domain_experts", *arguments)
    assert done.stdout.count("The bundle is") == 1
    assert "Generalist AP" in done.stdout
    assert "The experts added" in done.stdout

    run = tiny_run(conflict, tmp_path / "one", **changes)
    start = {name: value.clone() for name, value in run.network.state_dict().items()}
    run.train()
    one, two = best_weights(tmp_path / "one"), best_weights(tmp_path / "two")
    assert one.keys() == two.keys()
    for statistics in (False, True):
        names = [name for name in one if ("running_" in name) == statistics]
        moved = torch.cat([(one[n] - start[n.partition("/")[2]]).flatten() for n in names])
        apart = torch.cat([(one[n] - two[n]).flatten() for n in names])
        assert apart.norm() < 0.02 * moved.norm()


def test_the_seed_decides_the_result(conflict, tmp_path):
    for seed in (0, 1):
        tiny_run(conflict, tmp_path / str(seed), seed=seed, data=HELD).train()
    assert differing(best_weights(tmp_path / "0"), best_weights(tmp_path / "1"))


def test_checkpoints_are_never_taken_up_by_another_run(conflict, tmp_path):
    folder = tmp_path / "run"
    tiny_run(conflict, folder, data=HELD).train()
    with pytest.raises(TrainingError, match="differs in its recipe"):
        tiny_run(conflict, folder, data=HELD, schedule={"steps": 5})

    frames = conflicting_flights()
    moved = write_frames(tmp_path / "moved", frames)
    assert tiny_run(moved, folder, data=HELD, description="New words.").train().shared.step == 4

    record, image = frames[0]
    frames[0] = replace(record, labels=record.labels.renumbered([1, 0])), image
    with pytest.raises(TrainingError, match="differs in its frames or labels"):
        tiny_run(write_frames(tmp_path / "relabelled", frames), folder, data=HELD)

    (folder / "checkpoints" / f"{GENERALIST}.safetensors").write_bytes(b"cut short")
    with pytest.raises(TrainingError, match="is damaged"):
        tiny_run(conflict, folder, data=HELD).train()


def test_a_finished_run_and_a_folder_of_other_files_are_left_alone(conflict, finished, tmp_path):
    with pytest.raises(TrainingError, match="finished run"):
        train(tiny_recipe(conflict), finished.bundle.path.parent)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SettingError, match="already exists"):
        train(tiny_recipe(conflict), tmp_path, "cpu")
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]
