from support.telemetry import altitude, feed, gimbal, looking, ns

from uav_domain_experts.telemetry.lookahead import Lookahead
from uav_domain_experts.telemetry.timeline import Telemetry


def released(messages_at, frame_step):
    """The tenth of a second at which the one frame comes out, and its state."""
    telemetry = Telemetry()
    lookahead = Lookahead(telemetry)
    for step in range(50):
        for _, state, _ in lookahead.due(ns(step / 10)):
            return step, state
        if step == frame_step:
            lookahead.hold("frame", ns(step / 10), ns(step / 10))
        feed(telemetry, step / 10, *messages_at(step))
    raise AssertionError("the frame never came out")


def test_a_frame_waits_for_the_next_report_of_a_slow_gimbal():
    step, state = released(lambda step: [gimbal(looking(step))] * (step % 10 == 0), 13)
    assert (step, state.pitch_deg) == (21, 13)


def test_fast_telemetry_holds_it_only_briefly_even_if_the_frame_came_first():
    step, state = released(lambda step: [altitude(40 + step)], 0)
    assert (step, state.altitude_m) == (2, 40)


def test_a_source_that_stops_does_not_hold_it_for_ever():
    step, state = released(lambda step: [altitude(40)] * (step == 0), 1)
    assert (step, state.altitude_m) == (16, 40)


def test_frames_come_out_in_order_when_the_clock_rewinds_stands_still_or_ends():
    lookahead = Lookahead(Telemetry())
    lookahead.hold("last lap", None, ns(60))
    assert [frame for frame, *_ in lookahead.due(ns(0))] == ["last lap"]
    for number in range(300):
        lookahead.hold(number, None, ns(0))
    assert [frame for frame, *_ in lookahead.due(ns(0))] == list(range(44))
    assert [frame for frame, *_ in lookahead.drain()] == list(range(44, 300))
