"""The detector node's publications in the local frame."""

import math
from collections.abc import Sequence

from rclpy.node import Node
from sensor_msgs.msg import NavSatFix, NavSatStatus
from std_msgs.msg import Header
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from uav_domain_experts.pipeline import outgoing
from uav_domain_experts.pipeline.flight import FrameResult
from uav_domain_experts.ros.entities import LATCHED, advertise
from uav_domain_experts.ros.markers import draw
from uav_domain_experts.sightings.geolocation import Located
from uav_domain_experts.sightings.survey import Chart


class SightingPublishers:
    def __init__(self, node: Node, frame_id: str) -> None:
        self._node, self._frame_id = node, frame_id
        self._positions = advertise(node, "positions", Detection3DArray)
        self._sightings = advertise(node, "sightings", Detection3DArray, LATCHED)
        self._origin = advertise(node, "sightings_origin", NavSatFix, LATCHED)
        self._markers = advertise(node, "markers", MarkerArray, LATCHED)
        self._shown: Chart | None = None
        self._drawn: Chart | None = None

    def publish_positions(
        self, result: FrameResult, located: Located, labels: Sequence[str]
    ) -> None:
        if self._positions.get_subscription_count() and (
            message := outgoing.positions_message(result, located, labels, self._frame_id)
        ):
            self._positions.publish(message)

    def show(self, chart: Chart, class_names: Sequence[str], labels: Sequence[str]) -> None:
        """Publish what has not been published yet. Markers are drawn only for a subscriber."""
        now = self._node.get_clock().now()
        header = Header(stamp=now.to_msg(), frame_id=self._frame_id)
        if self._shown is None or self._shown.origin is not chart.origin:
            self._origin.publish(
                NavSatFix(
                    header=header,
                    status=NavSatStatus(status=NavSatStatus.STATUS_FIX),
                    latitude=chart.origin.latitude_deg,
                    longitude=chart.origin.longitude_deg,
                    altitude=math.nan,
                )
            )
        if chart is not self._shown:
            self._sightings.publish(
                outgoing.sightings_message(
                    chart, class_names, labels, now.nanoseconds, self._frame_id
                )
            )
            self._shown = chart
        if chart is not self._drawn and self._markers.get_subscription_count():
            self._markers.publish(draw(chart, header))
            self._drawn = chart
