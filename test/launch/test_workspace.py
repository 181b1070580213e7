"""The package as colcon builds it in a user's workspace, and its launch files from there."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from uav_domain_experts import __version__
from uav_domain_experts.ros.environment import for_large_images, on_localhost

ROOT = Path(__file__).resolve().parents[2]
NAME = "uav_domain_experts"
NOT_IN_A_CLONE = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build", "out", "runs")


def run(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    pytest.importorskip("colcon_ros", reason="needs colcon: run `make test`")
    workspace = tmp_path_factory.mktemp("workspace")
    shutil.copytree(ROOT, workspace / "src" / NAME, ignore=NOT_IN_A_CLONE)
    run(sys.executable, "-m", "colcon", "build", cwd=workspace)
    return workspace / "install" / NAME


@pytest.fixture(scope="module")
def sourced(prefix):
    """The environment of that workspace, on this host only, and not yet tuned for images."""
    environment = on_localhost(os.environ)
    for name in for_large_images({}):
        del environment[name]
    installed = next(prefix.glob(f"lib/*/*-packages/{NAME}")).parent
    for name, path in [
        ("AMENT_PREFIX_PATH", prefix),
        ("PYTHONPATH", ROOT / "test"),
        ("PYTHONPATH", installed),
    ]:
        environment[name] = os.pathsep.join(filter(None, [str(path), environment.get(name)]))
    # The replay has /clock and its other names to itself.
    return environment | {"ROS_DOMAIN_ID": str(random.randint(60, 100)), "ROS_HOME": str(prefix)}


def test_colcon_builds_this_package_and_not_our_message_definitions(prefix):
    assert [path.name for path in prefix.parent.iterdir() if path.is_dir()] == [NAME]
    assert (prefix / "share" / "ament_index" / "resource_index" / "packages" / NAME).exists()
    assert ElementTree.parse(prefix / "share" / NAME / "package.xml").findtext("version") == (
        __version__
    )
    for name in ("launch/detector.launch.py", "config/detector.yaml", "config/fastdds.xml"):
        assert (prefix / "share" / NAME / name).is_file()


def test_every_file_of_the_package_is_installed_and_the_command_runs(prefix, sourced):
    def files(folder):
        return {p.relative_to(folder) for p in folder.rglob("*.*") if p.suffix != ".pyc"}

    assert files(next(prefix.glob(f"lib/*/*-packages/{NAME}"))) == files(ROOT / NAME)
    scripts = prefix / "lib" / NAME
    assert {"detector_node", "recorder_node"} < {path.name for path in scripts.iterdir()}
    assert "detect" in run(scripts / "uav-experts", "--help", cwd=prefix, env=sourced)


@pytest.mark.skipif(
    "ROS_DISTRO" not in os.environ, reason="launch is not on PyPI: source ROS 2 to run this"
)
@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "launch").glob("*.py")))
def test_launch_file(name, prefix, sourced):
    test = Path(__file__).with_name(name.replace(".launch", "_launch"))
    launch_test = "import sys, launch_testing.launch_test as test; sys.exit(test.main())"
    run(sys.executable, "-c", launch_test, test, cwd=prefix, env=sourced)
