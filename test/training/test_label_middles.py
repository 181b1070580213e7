from uav_domain_experts.core.domains import Axis, grid
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.training.examples import Example
from uav_domain_experts.training.telemetry import typical_state


def test_training_and_evaluation_give_a_coarse_label_the_same_state():
    labels = grid(map(Axis.parse, ("altitude=3,30,80,120", "pitch", "light")))
    for label in [*labels, *grid([Axis.parse("altitude")])]:
        for state in (FlightState(), FlightState(42, None, False)):
            example = Example(Record(state=state, label_domain=label), None, None, state)
            assert label.fill(state) == typical_state(example)
