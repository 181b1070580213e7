"""The simulated mission, flown through a real detector node over DDS."""

from dataclasses import dataclass
from pathlib import Path

from uav_domain_experts.core.drawing import annotate
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.evaluation.report import check_destination, write_mission_report
from uav_domain_experts.evaluation.runs import Outcome
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.messages.images import decode_image
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.ros.local import Peer
from uav_domain_experts.ros.lockstep import Lockstep
from uav_domain_experts.sources.mavros_messages import Firmware
from uav_domain_experts.sources.simulator import Mission
from uav_domain_experts.sources.video import VideoWriter


@dataclass(frozen=True, slots=True)
class Demo:
    outcomes: list[Outcome]
    video: Path
    report: Path
    sightings: Path
    """The node's `sightings_folder`."""


def fly_demo(
    mission: Mission, folder: Path, model: str, firmware: Firmware, progress: Progress
) -> Demo:
    """The files of an earlier demo in `folder` are replaced. Its sightings are kept."""
    demo = Demo([], folder / "demo-flight.mp4", folder / "demo-report.html", folder / "sightings")
    check_destination(demo.report)
    earlier = set(demo.sightings.glob("*"))
    types = {each.topic: each.type for each in Mission(duration_s=0.1).messages(firmware)}
    with (
        staged(demo.video, replace=True) as path,
        VideoWriter(path, mission.rate_hz) as video,
        Peer() as peer,
    ):
        node = Lockstep(peer, types, {"model": model, "sightings_folder": str(demo.sightings)})
        for answer in progress(node.fly(mission.messages(firmware)), "Flying", len(mission)):
            image = deserialise(answer.image.data, answer.image.type)
            frame = Frame(decode_image(image), stamp_ns(image.header), answer.state)
            video.write(annotate(frame, answer.detections, node.class_names))
            demo.outcomes.append(
                Outcome(
                    stamp_ns=frame.stamp_ns,
                    detections=answer.detections,
                    state=answer.state,
                    latency_ms=answer.latency_ms,
                )
            )
    write_mission_report(
        demo.report,
        mission,
        demo.outcomes,
        model_name=Bundle.open(model).manifest.name,
        class_names=node.class_names,
        threshold=node.threshold,
        sightings=min(set(demo.sightings.glob("*")) - earlier, default=None),
    )
    return demo
