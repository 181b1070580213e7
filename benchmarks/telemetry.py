"""What telemetry and routing cost beside inference, with full buffers."""

import time

from uav_domain_experts.core.domains import DEFAULT_EDGES, Axis, grid
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.pipeline.routing import Router, RoutingSettings
from uav_domain_experts.sources.mavros_messages import telemetry_messages
from uav_domain_experts.sources.simulator import Mission
from uav_domain_experts.telemetry.timeline import Telemetry

BETWEEN_SAMPLES_NS = 7_000_000


def microseconds(action, cases):
    started = time.perf_counter()
    for case in cases:
        action(*case)
    return 1e6 * (time.perf_counter() - started) / len(cases)


def main():
    mission = Mission(duration_s=40, rate_hz=50)
    stamps = [mission.stamp_ns(index) + BETWEEN_SAMPLES_NS for index in range(len(mission))]
    states = [mission.state(index) for index in range(len(mission))]
    for firmware in ("px4", "ardupilot"):
        messages = [
            (each.topic, deserialise(each.data, each.type), each.arrival_ns)
            for index, state in enumerate(states)
            for each in telemetry_messages(state, mission.stamp_ns(index), firmware)
        ]
        telemetry = Telemetry()
        add = microseconds(telemetry.add, messages)
        between = microseconds(telemetry.state_at, [(ns, ns) for ns in stamps])
        latest = microseconds(telemetry.state_at, [(stamps[-1], stamps[-1])] * len(stamps))
        print(
            f"{firmware:10} add {add:.1f} us a message; state_at {between:.1f} us between samples, "
            f"{latest:.1f} us after the last"
        )
    domains = grid(Axis(name, edges) for name, edges in DEFAULT_EDGES.items())
    router = Router({domain.name: domain for domain in domains}, RoutingSettings())
    route = microseconds(router.route, [(state, lambda same: same) for state in states])
    print(f"routing among {len(domains)} experts: {route:.1f} us a frame")


if __name__ == "__main__":
    main()
