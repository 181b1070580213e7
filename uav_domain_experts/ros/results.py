"""The detector node's publications."""

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray, LabelInfo, VisionClass, VisionInfo

from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.pipeline import outgoing
from uav_domain_experts.pipeline.flight import FrameResult
from uav_domain_experts.ros.entities import LATCHED, advertise


class ResultPublishers:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._detections = advertise(node, "detections", Detection2DArray)
        self._frame_state = advertise(node, "frame_state", DiagnosticArray)
        self._debug_image = advertise(node, "debug_image", Image, 1)
        self._label_info = advertise(node, "label_info", LabelInfo, LATCHED)
        self._vision_info = advertise(node, "vision_info", VisionInfo, LATCHED)
        self._described: Detector | None = None
        self._version = 0

    def describe(self, detector: Detector) -> None:
        """Publish the classes, the threshold and the model, for subscribers now and later."""
        if detector is not self._described:
            self._described, self._version = detector, self._version + 1
        classes = [
            VisionClass(class_id=class_id, class_name=name)
            for class_id, name in enumerate(detector.class_names)
        ]
        labels = LabelInfo(class_map=classes, threshold=detector.threshold)
        method = VisionInfo(
            method=f"{detector.bundle.manifest.name} on {detector.backend}",
            database_location=self._node.resolve_topic_name("label_info"),
            database_version=self._version,
        )
        labels.header.stamp = method.header.stamp = self._node.get_clock().now().to_msg()
        self._label_info.publish(labels)
        self._vision_info.publish(method)

    def publish(self, result: FrameResult, detector: Detector, *, use_class_names: bool) -> None:
        names = detector.class_names
        self._detections.publish(
            outgoing.detections_message(result, names, use_class_names=use_class_names)
        )
        if self._frame_state.get_subscription_count():
            self._frame_state.publish(outgoing.frame_state_message(result))
        if self._debug_image.get_subscription_count():
            self._debug_image.publish(outgoing.debug_image_message(result, names))
