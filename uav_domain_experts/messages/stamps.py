"""ROS time as integer nanoseconds. Messages may be rclpy's objects or rosbags'."""

from typing import Protocol

NS_PER_S = 1_000_000_000


class Time(Protocol):
    sec: int
    nanosec: int


class Header(Protocol):
    stamp: Time
    frame_id: str


def time_ns(time: Time) -> int:
    return time.sec * NS_PER_S + time.nanosec


def stamp_ns(header: Header) -> int:
    return time_ns(header.stamp)
