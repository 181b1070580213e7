"""A small deterministic thermal flight with true camera geometry and known objects.

Everything is drawn from numbers, and no pixel comes from a real frame. It exercises the software;
what a model scores on it is no measure of accuracy.
"""

from uav_domain_experts.sources.simulator.mission import FLIGHT_PREFIX, Mission, SimulatedFrame
from uav_domain_experts.sources.simulator.view import Objects, Pose

__all__ = ["FLIGHT_PREFIX", "Mission", "Objects", "Pose", "SimulatedFrame"]
