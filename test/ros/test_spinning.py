import os
import re
import threading
from pathlib import Path

import numpy as np
import pytest
import support.ros  # noqa: F401
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Trigger
from support.blob_model import blob_image
from support.detector_rig import Rig

from uav_domain_experts.messages.images import RAW_IMAGE
from uav_domain_experts.ros import memory
from uav_domain_experts.ros.environment import PROFILE_VARIABLE
from uav_domain_experts.ros.spinning import LeanExecutor


@pytest.fixture
def executor(peer):
    node = Node("lean", namespace=peer.namespace, context=peer.node.context)
    executor = LeanExecutor(node)
    yield executor
    executor.shutdown()
    node.destroy_node()


def spin_until(executor, condition):
    for _ in range(3000):
        if condition():
            return
        executor.spin_once(0.02)
    raise AssertionError("it never happened")


def test_every_kind_of_work_is_served(executor):
    (node,), done = executor.get_nodes(), set()
    node.create_timer(0.001, lambda: done.add("timer"))
    node.create_subscription(String, "word", lambda message: done.add(message.data), 1)
    node.create_publisher(String, "word", 1).publish(String(data="message"))
    node.create_service(Trigger, "ask", lambda _, answer: answer)
    client = node.create_client(Trigger, "ask")
    spin_until(executor, client.service_is_ready)
    client.call_async(Trigger.Request()).add_done_callback(lambda _: done.add("answer"))
    threading.Thread(target=node.create_guard_condition(lambda: done.add("guard")).trigger).start()
    spin_until(executor, lambda: len(done) == 4)
    assert done == {"timer", "message", "answer", "guard"}


def test_a_callback_may_destroy_a_subscription_that_is_ready_too(executor):
    (node,), heard = executor.get_nodes(), []

    def first(_message):
        heard.append("first")
        node.destroy_subscription(second)

    node.create_subscription(String, "word", first, 1)
    second = node.create_subscription(String, "word", heard.append, 1)
    node.create_publisher(String, "word", 1).publish(String())
    spin_until(executor, lambda: heard)
    executor.spin_once(0)
    assert heard == ["first"]


def test_a_services_exception_is_not_swallowed(executor):
    (node,) = executor.get_nodes()
    node.create_service(Trigger, "ask", lambda _, answer: 1 / 0)
    client = node.create_client(Trigger, "ask")
    spin_until(executor, client.service_is_ready)
    future = client.call_async(Trigger.Request())
    with pytest.raises(ZeroDivisionError):
        spin_until(executor, future.done)


def test_a_users_own_profile_is_not_shrunk(monkeypatch):
    monkeypatch.setenv(PROFILE_VARIABLE, "mine.xml")
    with memory.small_segment():
        assert os.environ[PROFILE_VARIABLE] == "mine.xml"


def test_a_frame_larger_than_the_nodes_shared_memory_goes_in_and_out(peer, blob_bundle):
    rig = Rig(peer, blob_bundle, threads=1).start_camera()
    status = Path(f"/proc/{rig.node.process.pid}/status").read_text()
    assert int(re.search(r"RssShmem:\s*(\d+)", status)[1]) << 10 < 2 * memory.SMALL_SEGMENT_BYTES

    pictures = peer.listen("debug_image", RAW_IMAGE, 1)
    image = np.kron(blob_image((3, 2)), np.ones((3, 3), np.uint8))[..., None].repeat(3, axis=2)
    assert image.nbytes > memory.SMALL_SEGMENT_BYTES
    peer.wait_for(lambda: rig.detect(image).detections and pictures, "a debug image")
    assert len(pictures[0].data) == image.nbytes
