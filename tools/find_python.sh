#!/usr/bin/env bash
# Print the path of a Python that can run the nodes: the one given, or else the best on the PATH.
# Every match on the PATH is tried, because pyenv's python3 follows .python-version even where ROS
# is sourced, and its python3.14 exists whether or not it can run.

if [[ -n ${ROS_DISTRO:-} ]]; then
    names=(python3)
    check='import rclpy.node'
    advice="The nodes need the python3 that ROS $ROS_DISTRO was built for, and ${1:-each on the PATH}"
    advice+=" fails to import its rclpy: source ROS again, or name that Python with PYTHON=."
else
    names=(python3.14 python3 python3.{13..10})
    check='import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 15))'
    advice="rclpy and ONNX Runtime have builds only for Python 3.10 to 3.14, so install Python 3.14"
    advice+=" and put python3.14 on the PATH, or name it with PYTHON=."
fi

while read -r python; do
    if "$python" -c "$check" </dev/null &>/dev/null; then
        echo "$python"
        exit
    fi
done < <(if [[ -n ${1:-} ]]; then type -P "$1"; else type -aP "${names[@]}"; fi)
echo "$advice" >&2
exit 1
