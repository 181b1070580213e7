"""For the launch_testing tests, which run on the installed package."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_testing.actions import ReadyToTest

from launch import LaunchDescription


def launching(file_name, **arguments):
    path = Path(get_package_share_directory("uav_domain_experts"), "launch", file_name)
    source = PythonLaunchDescriptionSource(str(path))
    return LaunchDescription(
        [IncludeLaunchDescription(source, launch_arguments=arguments.items()), ReadyToTest()]
    )


def environment_of(proc_info, executable):
    proc_info.assertWaitForStartup(executable, timeout=60)
    pid = next(event.pid for event in proc_info if executable in event.process_name)
    entries = Path(f"/proc/{pid}/environ").read_text().split("\0")
    return dict(entry.split("=", 1) for entry in entries if entry)
