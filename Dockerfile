# The nodes on a CPU, installed as docs/install.md describes. This file has never been built.
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}-ros-base
SHELL ["/bin/bash", "-c"]
WORKDIR /ws

COPY package.xml requirements.txt src/uav_domain_experts/
RUN apt-get update \
    && rosdep update --rosdistro "$ROS_DISTRO" \
    && rosdep install -y --from-paths src --ignore-src --dependency-types exec \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv --system-site-packages .venv \
    && .venv/bin/pip install --no-cache-dir -r src/uav_domain_experts/requirements.txt "numpy<2"

COPY . src/uav_domain_experts
RUN source "/opt/ros/$ROS_DISTRO/setup.bash" \
    && .venv/bin/python -m colcon build \
    && rm -rf build log

# Sightings, recordings and logs go under the home folder.
ENV HOME=/data
WORKDIR /data
STOPSIGNAL SIGINT
ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "uav_domain_experts", "detector.launch.py", "image:=/camera/image_raw"]
