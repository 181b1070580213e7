"""A best-effort camera on default Fast DDS, in the namespace given. Run it as a program.

Only its small frames fit the default shared memory. They show that the large ones were sent.
"""

import itertools
import sys
import time

import numpy as np
import rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from uav_domain_experts.messages.serialise import serialise_image

if __name__ == "__main__":
    rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
    node = rclpy.create_node("lossy_camera", namespace=sys.argv[1])
    publisher = node.create_publisher(Image, "image", qos_profile_sensor_data)
    large = np.random.default_rng(0).integers(0, 255, (2160, 3840), np.uint8)
    for image in itertools.cycle([large, large, large, large[:64, :64].copy()]):
        publisher.publish(serialise_image(time.time_ns(), "camera", image))
        time.sleep(0.1)
