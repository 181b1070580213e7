"""Whether the camera and the autopilot get through: rates, QoS, lost frames and clocks."""

from collections.abc import Collection
from pathlib import Path

from uav_domain_experts.pipeline.doctor.evidence import FastDds, Graph, Stream, Streams
from uav_domain_experts.pipeline.silence import SILENT_AFTER_S
from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.telemetry import topics
from uav_domain_experts.telemetry.clock import duration_text
from uav_domain_experts.telemetry.settings import TelemetrySettings

_SLOWEST_CAMERA_HZ = 0.9
_NOTABLE_LOSS, _GRAVE_LOSS = 0.05, 0.5
_SEGMENT_MB = 64
"""What our Fast DDS profiles take of shared memory in each process."""
_NOTABLE_SKEW_S = 0.1
_HEARTBEATS = {source.name for source in topics.HEARTBEATS}
_GIMBALS = {source.name for source in topics.GIMBALS}


def check_camera(images: Stream, graph: Graph, now_ns: int) -> Status:
    values = {"topic": graph.image_topic, "received": str(len(images))}
    if images.silent_s(now_ns) >= SILENT_AFTER_S:
        return Status("camera", Level.ERROR, graph.why_no_images, values)
    values["rate_hz"] = f"{images.rate_hz or 0:.1f}"
    arriving = f"{graph.image_topic} at {values['rate_hz']} Hz"
    if len(graph.image_publishers) > 1:
        message = (
            f"{arriving}, from {' and '.join(graph.image_publishers)} at once. Give each camera "
            "a topic of its own, and a detector in its own namespace"
        )
        return Status("camera", Level.ERROR, message, values)
    if (images.rate_hz or 0) < _SLOWEST_CAMERA_HZ:
        message = f"{arriving}, so ground may pass unseen. Raise the driver's frame rate"
        return Status("camera", Level.WARN, message, values)
    return Status("camera", Level.OK, arriving, values)


def check_telemetry(
    streams: Streams, used: Collection[str], graph: Graph, settings: TelemetrySettings, now_ns: int
) -> Status:
    """`used` names the sources of the height and the pitch."""
    values = {f"{name}.rate_hz": f"{each.rate_hz or 0:.1f}" for name, each in streams.items()}
    if graph.telemetry_fault:
        return Status("telemetry", Level.ERROR, graph.telemetry_fault, values)
    talking = [name for name, each in streams.items() if each.silent_s(now_ns) < SILENT_AFTER_S]
    if _HEARTBEATS.issuperset(talking):
        return Status("telemetry", Level.ERROR, graph.why_no_telemetry, values)
    for name in used:
        limit = "gimbal_max_age_s" if name in _GIMBALS else "max_age_s"
        limit_s, gap_s = getattr(settings, limit), streams[name].longest_gap_s(now_ns)
        if gap_s > limit_s:
            message = (
                f"{name} paused for {gap_s:.1f} s, and is stale after {limit_s:g} s ({limit}). "
                "Raise its rate on the autopilot, or the speed of the link"
            )
            return Status("telemetry", Level.WARN, message, values)
    rates = ", ".join(f"{name} at {values[f'{name}.rate_hz']} Hz" for name in used or talking)
    return Status("telemetry", Level.OK, f"under {settings.telemetry_prefix}: {rates}", values)


def check_qos(graph: Graph) -> Status:
    """Our nodes match whatever publishes, so a conflict is always another subscriber's."""
    if not graph.qos_conflicts:
        return Status("qos", Level.OK, "no conflicts")
    conflicts = "; ".join(
        f"{each.subscriber} hears nothing from {each.publisher} on {each.topic} ({each.reason})"
        for each in graph.qos_conflicts
    )
    message = f"{conflicts}. Make the subscriber best effort and volatile, which matches any"
    return Status("qos", Level.WARN, message, {"conflicts": str(len(graph.qos_conflicts))})


def check_frames(images: Stream, graph: Graph, fast_dds: FastDds | None) -> Status:
    sent = len(images) + graph.lost_frames
    terms = "reliable" if graph.reliable_images else "best effort"
    values = {"lost": str(graph.lost_frames), "sent": str(sent), "reliability": terms}
    message = f"{graph.lost_frames} of {sent} lost on the way ({terms})"
    if graph.lost_frames < max(2, _NOTABLE_LOSS * sent):
        return Status("frames", Level.OK, message, values)
    if fast_dds:
        message += (
            ". Default Fast DDS loses large frames: start the camera's driver with "
            f"FASTRTPS_DEFAULT_PROFILES_FILE={fast_dds.advised_profile}. If it has that already, "
            "use its compressed topic or a lower rate"
        )
    else:
        message += ". Use the camera's compressed topic, or give the middleware larger buffers"
    level = Level.ERROR if graph.lost_frames >= _GRAVE_LOSS * sent else Level.WARN
    return Status("frames", level, message, values)


def check_dds(fast_dds: FastDds) -> Status:
    values = {"profile": fast_dds.profile}
    if fast_dds.profile and not Path(fast_dds.profile).is_file():
        message = (
            f"The Fast DDS profile {fast_dds.profile} does not exist. "
            f"Set FASTRTPS_DEFAULT_PROFILES_FILE={fast_dds.advised_profile}"
        )
        return Status("dds", Level.WARN, message, values)
    free_mb = fast_dds.free_shared_memory_mb
    if free_mb is not None and free_mb <= _SEGMENT_MB:
        message = (
            f"/dev/shm has {free_mb} MB free, and each node needs {_SEGMENT_MB} MB. In Docker, use "
            "--ipc=host or a larger --shm-size. Otherwise run `fastdds shm clean`"
        )
        return Status("dds", Level.WARN, message, values)
    transports = fast_dds.profile or "the transports that you chose"
    return Status("dds", Level.OK, f"Fast DDS with {transports}", values)


def check_clocks(
    images: Stream, streams: Streams, used: Collection[str], settings: TelemetrySettings
) -> Status:
    """A clock that is wrong in the same way for the camera and the autopilot does no harm."""
    image_lag_s = images.lag_s
    if image_lag_s is None:
        message = (
            "The images have no stamps, so each is dated by its arrival. Have the driver stamp "
            "them, or set camera_delay_s to the camera's latency"
        )
        return Status("clocks", Level.WARN, message)
    lags_s = {name: lag_s for name in used if (lag_s := streams[name].lag_s) is not None}
    values = {f"{name}.lag_s": f"{s:.3f}" for name, s in {"image": image_lag_s, **lags_s}.items()}
    for name, lag_s in lags_s.items():
        skew_s = abs(image_lag_s - lag_s)
        apart = f"The stamps of the images and of {name} are {duration_text(skew_s)} apart"
        if skew_s > settings.max_clock_skew_s:
            message = (
                f"{apart}, so arrival times are used. Put both on this computer's clock (chrony, "
                "and the autopilot's time sync). If one truly comes that late, raise "
                "max_clock_skew_s"
            )
            return Status("clocks", Level.WARN, message, values)
        if skew_s > _NOTABLE_SKEW_S and min(image_lag_s, lag_s) < -_NOTABLE_SKEW_S:
            message = (
                f"{apart}, and one is ahead of this computer, so frames get the state of another "
                "moment. Put both on this computer's clock, or set max_clock_skew_s:=0"
            )
            return Status("clocks", Level.WARN, message, values)
    side = "after" if image_lag_s >= 0 else "before"
    message = f"images arrive {duration_text(abs(image_lag_s))} {side} their stamps"
    return Status(
        "clocks", Level.OK, message + (", and telemetry agrees" if lags_s else ""), values
    )
