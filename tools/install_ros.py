"""Put real rclpy, and the vision_msgs and mavros_msgs types that we use, in this environment.

Run it with the Python of a virtual environment, on a machine with no ROS. The CMake packages
exist only in a temporary folder, so colcon never finds them in a workspace, where they would hide
the real vision_msgs and mavros_msgs.

Afterwards, `--px4-stand-in` compiles the tests' px4_msgs into a folder that only they look in.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOOLS = Path(__file__).resolve().parent
DEFINITIONS = TOOLS.parent / "uav_domain_experts" / "messages" / "definitions"
PREFIX = Path(sys.prefix)
PX4_STAND_IN = TOOLS.parent / "test" / "support" / "px4_msgs"

PACKAGE_XML = """\
<package format="3">
  <name>{name}</name>
  <version>0.0.0</version>
  <description>The part of {name} that uav_domain_experts uses.</description>
  <maintainer email="nobody@example.com">uav_domain_experts</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
"""

CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.22)
project({name})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)
rosidl_generate_interfaces({name} {files} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""


def check_machine() -> None:
    if sys.prefix == sys.base_prefix:
        sys.exit("Run this with the Python of a virtual environment, or run `make setup`.")
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("The ROS wheels are for Linux on x86-64. Here, install ROS 2 and source it first.")
    if sys.version_info >= (3, 15):
        sys.exit(f"rclpy has no build for Python 3.15 or later: remove {PREFIX}, and run `make`.")
    if not (shutil.which("c++") and Path(sysconfig.get_path("include"), "Python.h").exists()):
        sys.exit("A C++ compiler and Python's headers are needed: apt install g++ python3-dev")


def run(*command: str | Path) -> None:
    """Run a step, and show its output only if it fails."""
    environment = os.environ | {
        "PATH": f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "AMENT_PREFIX_PATH": str(PREFIX),
        "CMAKE_PREFIX_PATH": str(PREFIX),
    }
    step = subprocess.run(command, env=environment, capture_output=True, text=True)
    if step.returncode:
        sys.exit(f"{step.stdout}{step.stderr}\nFailed: {' '.join(map(str, command))}")


def forget_wheel_builder_paths() -> None:
    """The wheels name include folders of the machine that built them, and CMake refuses that."""
    for path in PREFIX.glob("share/*/cmake/*generator_pyExport.cmake"):
        path.write_text(re.sub(r'"/opt/python/[^"]*"', '""', path.read_text()))


def compile_package(definitions: Path, destination: Path = PREFIX) -> None:
    name = definitions.name
    files = " ".join(sorted(str(path.relative_to(definitions)) for path in definitions.glob("*/*")))
    with tempfile.TemporaryDirectory() as scratch:
        source, build = Path(scratch, name), Path(scratch, "build")
        shutil.copytree(definitions, source)
        (source / "package.xml").write_text(PACKAGE_XML.format(name=name))
        (source / "CMakeLists.txt").write_text(CMAKE_LISTS.format(name=name, files=files))
        run(
            *("cmake", "-G", "Ninja", "-S", source, "-B", build),
            "-DBUILD_TESTING=OFF",
            f"-DCMAKE_INSTALL_PREFIX={destination}",
            f"-DPython3_EXECUTABLE={sys.executable}",
        )
        run("cmake", "--build", build, "--target", "install")


def main() -> None:
    check_machine()
    if sys.argv[1:] == ["--px4-stand-in"]:
        compile_package(PX4_STAND_IN, PREFIX / "px4-stand-in")
        return
    print("Installing rclpy...", flush=True)
    run(
        sys.executable, "-m", "pip", "install", "--no-compile", "-r", TOOLS / "ros-requirements.txt"
    )
    forget_wheel_builder_paths()
    print("Compiling the message types...", flush=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(compile_package, sorted(DEFINITIONS.iterdir())))
    run(sys.executable, "-c", "import rclpy, mavros_msgs.msg, vision_msgs.msg")


if __name__ == "__main__":
    main()
