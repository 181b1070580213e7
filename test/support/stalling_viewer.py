"""A reliable subscriber to the detector, which freezes whenever it is sent SIGSTOP. A script."""

from rclpy.node import Node

from uav_domain_experts.ros import process
from uav_domain_experts.ros.entities import interface, subscribe

TOPICS = {
    "detections": "vision_msgs/msg/Detection2DArray",
    "debug_image": "sensor_msgs/msg/Image",
}


def watch(node):
    def on_message(_):
        node.get_logger().info("Watching", once=True)

    for topic, type_name in TOPICS.items():
        subscribe(node, topic, interface(type_name), on_message, 10, raw=True)


process.run(lambda: Node("viewer"), watch)
