"""The node to beat: the few lines of rclpy that run an Ultralytics export on a camera's topic."""

# ruff: noqa: E402

import sys
from contextlib import suppress

sys.modules["openvino.tools.ovc"] = None  # OpenVINO's converter would report its use.

import cv2
import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from ultralytics import YOLO
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose


class YoloNode(Node):
    def __init__(self):
        super().__init__("detector_node")
        self.model = YOLO(self.declare_parameter("model", "").value, task="detect")
        self.declare_parameter("threshold", 0.25)
        compressed = self.declare_parameter("compressed", False).value
        self.publisher = self.create_publisher(Detection2DArray, "detections", 10)
        self.create_subscription(CompressedImage if compressed else Image, "image", self.detect, 1)

    def detect(self, message):
        data = np.frombuffer(message.data, np.uint8)
        if isinstance(message, CompressedImage):
            image = cv2.imdecode(data, cv2.IMREAD_COLOR)
        else:
            image = data.reshape(message.height, message.width, -1)
            if message.encoding == "mono8":
                image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        threshold = self.get_parameter("threshold").value
        boxes = self.model.predict(image, conf=threshold, verbose=False)[0].boxes
        array = Detection2DArray(header=message.header)
        for (x, y, width, height), score, class_id in zip(
            boxes.xywh.tolist(), boxes.conf.tolist(), boxes.cls.tolist(), strict=True
        ):
            detection, result = Detection2D(header=message.header), ObjectHypothesisWithPose()
            detection.bbox.center.position.x, detection.bbox.center.position.y = x, y
            detection.bbox.size_x, detection.bbox.size_y = width, height
            result.hypothesis.class_id, result.hypothesis.score = str(int(class_id)), score
            detection.results.append(result)
            array.detections.append(detection)
        self.publisher.publish(array)


if __name__ == "__main__":
    rclpy.init()
    with suppress(ExternalShutdownException):
        rclpy.spin(YoloNode())
