"""Race this package against Ultralytics on OpenVINO, on the same frames, cores and DDS settings.

It needs Ultralytics beside this package and rclpy, and the data and the peer's weights in
../shared. docs/speed.md says what each part measures.
"""

import argparse

from node_latency import add_options
from race_accuracy import race_accuracy
from race_calls import race_apis, race_experts, race_networks
from race_nodes import race_nodes

from uav_domain_experts import Detector
from uav_domain_experts.core.cores import usable_cores

PARTS = {
    "nodes": race_nodes,
    "api": race_apis,
    "networks": race_networks,
    "experts": race_experts,
    "accuracy": race_accuracy,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scored", type=int, help="score only so many validation frames")
    add_options(parser)
    options = parser.parse_args()
    ours = Detector.load(options.model, backend=options.backend)
    print(f"{options.model} on {ours.backend} in {ours.precision}, {usable_cores()} cores")
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
