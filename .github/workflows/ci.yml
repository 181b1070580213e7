name: CI

on: [push, pull_request]

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # torch without CUDA's gigabytes

jobs:
  ros:
    name: ROS 2 ${{ matrix.distro }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size=2g
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - name: Install the ROS dependencies
        run: |
          apt-get update
          apt-get install -y python3-venv
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install -y --from-paths . --ignore-src
      - name: Test, with the colcon build and the launch files
        run: source "/opt/ros/$ROS_DISTRO/setup.bash" && make test
      - name: Fly the demo
        run: source "/opt/ros/$ROS_DISTRO/setup.bash" && make demo

  without-ros:
    name: No ROS install
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      image: python:3.14-bookworm
      options: --shm-size=2g
    steps:
      - uses: actions/checkout@v7
      - run: bash .ci/run

  pip:
    name: pip on Python 3.15, which has no ONNX Runtime or rclpy
    runs-on: ubuntu-latest
    timeout-minutes: 10
    container:
      image: python:3.15-bookworm
    steps:
      - uses: actions/checkout@v7
      - run: pip install .
      - run: uav-experts benchmark
