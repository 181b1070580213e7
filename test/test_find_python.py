"""Which Python the Makefile makes its environment with."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "tools" / "find_python.sh"


def python(path, minor, prelude=""):
    """This Python, claiming to be 3.`minor`."""
    path.parent.mkdir(exist_ok=True)
    claim = f"import sys; sys.version_info = (3, {minor}, 1); {prelude}"
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S -c "{claim}\n$2"\n')
    path.chmod(0o755)
    return path


def find(*folders, given="", **environment):
    environment["PATH"] = ":".join(map(str, folders))
    command = [shutil.which("bash"), SCRIPT, given]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("present", "chosen"),
    [
        ({"python3": 15, "python3.14": 14, "python3.12": 12}, "python3.14"),
        ({"python3": 15, "python3.12": 12, "python3.10": 10}, "python3.12"),
        ({"python3": 10, "python3.13": 13}, "python3"),
    ],
)
def test_a_python_with_rclpy_wheels_is_chosen(tmp_path, present, chosen):
    for name, minor in present.items():
        python(tmp_path / name, minor)
    assert find(tmp_path).stdout == f"{tmp_path / chosen}\n"


def test_a_shim_that_cannot_run_is_passed_over(tmp_path):
    shim = python(tmp_path / "shims" / "python3.14", 14, "sys.exit(127)")
    real = python(tmp_path / "bin" / "python3.14", 14)
    assert find(shim.parent, real.parent).stdout == f"{real}\n"


@pytest.mark.parametrize("minor", [9, 15])
def test_without_one_a_sentence_says_what_to_install(tmp_path, minor):
    python(tmp_path / "python3", minor)
    done = find(tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "install Python 3.14" in done.stderr


def test_the_one_given_is_used_or_refused_and_never_replaced(tmp_path):
    python(tmp_path / "python3.14", 14)
    older, newer = python(tmp_path / "older", 11), python(tmp_path / "newer", 15)
    assert find(tmp_path, given=older).stdout == f"{older}\n"
    assert find(tmp_path, given=newer).returncode == 1


def test_where_ros_is_sourced_it_is_the_python_that_imports_rclpy(tmp_path):
    pytest.importorskip("rclpy", reason="needs rclpy: run `make test`, or source ROS")
    shim = python(tmp_path / "python3", 14)
    refused = find(shim.parent, ROS_DISTRO="jazzy")
    assert (refused.returncode, "ROS jazzy was built for" in refused.stderr) == (1, True)

    ours = Path(sys.executable).with_name("python3")
    ros = {name: os.environ.get(name, "") for name in ("PYTHONPATH", "LD_LIBRARY_PATH")}
    assert find(shim.parent, ours.parent, ROS_DISTRO="jazzy", **ros).stdout == f"{ours}\n"
