"""One of our nodes in a child process, and a peer that talks to it over DDS on this host only.

The demo, the benchmarks and the tests use these. Everything lives in a namespace made up for the
occasion, so that nothing reaches a real MAVROS, clock or camera on the same machine.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import rclpy
from rclpy.client import Client
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.publisher import Publisher, PublisherEventCallbacks
from rclpy.qos import QoSProfile

from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.ros.entities import interface, subscribe
from uav_domain_experts.ros.environment import on_localhost

ParameterValues = Mapping[str, str | float | bool]

PATIENCE_S = 60.0
_POLL_S = 0.02
_PRIVATE = (
    *("--ros-args", "--disable-external-lib-logs"),  # No files under ~/.ros.
    *("-r", "/clock:=clock", "-r", "/diagnostics:=diagnostics"),
)


class NodeError(UavExpertsError):
    """A node in another process ended, or did not answer."""


class NodeProcess:
    """`uav_domain_experts.ros.<name>`, or a `script` that runs it. `log` has its output."""

    def __init__(
        self,
        name: str,
        namespace: str,
        parameters: ParameterValues,
        remappings: Mapping[str, str],
        script: Path | None = None,
    ) -> None:
        self.name = name
        self._folder = tempfile.TemporaryDirectory()
        self._log_file = Path(self._folder.name, "output.txt")
        program = [str(script)] if script else ["-m", f"uav_domain_experts.ros.{name}"]
        command = [sys.executable, *program, *_PRIVATE]
        for source, target in {"__ns": namespace, **remappings}.items():
            command += ["-r", f"{source}:={target}"]
        if name == "detector_node":  # Made-up flights do not belong among the user's own.
            parameters = {"sightings_folder": self._folder.name, **parameters}
        for key, value in parameters.items():
            command += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
        with self._log_file.open("wb") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)

    @property
    def log(self) -> str:
        return self._log_file.read_text(errors="replace")

    def close(self) -> None:
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
            self._folder.cleanup()


class Peer:
    """A node of this process. Making one confines this whole process's ROS to localhost."""

    def __init__(self) -> None:
        local = on_localhost(os.environ)
        for name in os.environ.keys() - local.keys():
            del os.environ[name]
        os.environ.update(local)
        self.namespace = f"/uav_experts_{uuid.uuid4().hex[:8]}"
        self.prefixes = {
            "mavros_prefix": f"{self.namespace}/mavros",
            "px4_prefix": f"{self.namespace}/fmu/out",
        }
        self._context = Context()
        rclpy.init(args=list(_PRIVATE), context=self._context)
        self.node = Node(
            "peer", namespace=self.namespace, context=self._context, start_parameter_services=False
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._children: list[NodeProcess] = []
        self._clients: dict[str, Client] = {}

    def __enter__(self) -> "Peer":
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.close()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def start(
        self,
        name: str,
        parameters: ParameterValues | None = None,
        remappings: Mapping[str, str] | None = None,
        script: Path | None = None,
    ) -> NodeProcess:
        """Start a node, which looks for the autopilot in this peer's namespace."""
        parameters = {**self.prefixes, **(parameters or {})}
        child = NodeProcess(name, self.namespace, parameters, remappings or {}, script)
        self._children.append(child)
        return child

    def publisher(self, topic: str, type_name: str, qos: QoSProfile | int = 10) -> Publisher:
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return self.node.create_publisher(interface(type_name), topic, qos, event_callbacks=events)

    def listen(self, topic: str, type_name: str, qos: QoSProfile | int = 100) -> list[Any]:
        """A list to which the topic's messages are added while this peer waits."""
        heard: list[Any] = []
        subscribe(self.node, topic, interface(type_name), heard.append, qos)
        return heard

    def call(self, service: str, type_name: str, request: Any = None) -> Any:
        """Call a service, with an empty request if none is given."""
        if service not in self._clients:
            self._clients[service] = self.node.create_client(interface(type_name), service)
        client = self._clients[service]
        self.wait_for(client.service_is_ready, f"the service {service}")
        future = client.call_async(client.srv_type.Request() if request is None else request)
        self.wait_for(future.done, f"an answer from {service}")
        return future.result()

    def wait(self, condition: Callable[[], object], timeout_s: float) -> bool:
        """Receive messages until `condition` holds. Returns whether it came to hold in time."""
        deadline = time.monotonic() + timeout_s
        while not condition():
            running = any(child.process.poll() is None for child in self._children)
            if time.monotonic() > deadline or (self._children and not running):
                return bool(condition())
            self._executor.spin_once(_POLL_S)
        return True

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Like `wait`, for something that must happen. Raises `NodeError` with the nodes' logs."""
        if not self.wait(condition, PATIENCE_S):
            logs = "".join(f"\n{child.name} said:\n{child.log}" for child in self._children)
            raise NodeError(f"gave up waiting for {what}{logs}")
