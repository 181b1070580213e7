"""The flight state as it is understood right now, to hold against the drone on the ground."""

from collections.abc import Mapping

from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.telemetry.settings import TelemetrySettings

_TOLERANCE_DEG = 10.0
_HIGHEST_DISARMED_M = 10.0
_SIGNS = {
    "fixed": "mount_pitch_deg is positive downwards, and 90 is straight down",
    "gimbal": "a gimbal must report looking down as negative pitch, so check its direction on the "
    "autopilot, and mount_pitch_deg and gimbal_pitch_reference here",
}

Origins = Mapping[str, Provenance]


def check_pitch(
    state: FlightState, origins: Origins, settings: TelemetrySettings, true_deg: float | None
) -> Status:
    """`true_deg` is how far down the user says that the camera looks."""
    if state.pitch_deg is None:
        return Status("pitch", Level.ERROR, f"The camera's pitch is unknown: {_no_pitch(settings)}")
    pitch_deg, source = state.pitch_deg, origins["pitch_deg"].source
    values = {"pitch_deg": f"{pitch_deg:.1f}", "source": source}
    side = "below" if round(pitch_deg) >= 0 else "above"
    seen = f"{abs(pitch_deg):.0f} degrees {side} the horizon ({source})"
    if true_deg is not None and abs(pitch_deg - true_deg) > _TOLERANCE_DEG:
        message = f"{seen}, and not {_below_horizon(true_deg)}: "
        if true_deg < 0 < pitch_deg:
            message += f"--pitch is positive downwards, so did you mean --pitch {-true_deg:g}?"
        else:
            message += _SIGNS[settings.mount]
        return Status("pitch", Level.ERROR, message, values)
    if true_deg is None and pitch_deg < -_TOLERANCE_DEG:
        message = (
            f"{seen}. Tilt it down. If it is down, the sign is wrong: {_SIGNS[settings.mount]}"
        )
        return Status("pitch", Level.ERROR, message, values)
    if true_deg is None and settings.mount == "fixed" and not settings.mount_pitch_deg:
        message = f"{seen}. Set mount_pitch_deg to how far the camera looks down, up to 90"
        return Status("pitch", Level.WARN, message, values)
    return Status("pitch", Level.OK, seen, values)


def _below_horizon(pitch_deg: float) -> str:
    return f"{abs(pitch_deg):g} {'below' if pitch_deg >= 0 else 'above'}"


def _no_pitch(settings: TelemetrySettings) -> str:
    if settings.mount == "fixed":
        return "the airframe's attitude does not arrive. Stream it from the autopilot"
    if settings.autopilot == "px4_dds":
        remedy = "add gimbal_device_attitude_status to PX4's dds_topics.yaml, and check gimbal_id"
    else:
        remedy = "install mavros_extras, and have the autopilot stream or forward its attitude"
    return (
        f"no gimbal reports a sound attitude. Check the gimbal, {remedy}. For a camera on the "
        "airframe, set mount:=fixed and mount_pitch_deg"
    )


def check_height(state: FlightState, origins: Origins, *, is_armed: bool) -> Status:
    if state.altitude_m is None:
        message = (
            "The height is unknown. Let the autopilot's estimator settle, and stream ALTITUDE on "
            "PX4 or GLOBAL_POSITION_INT on ArduPilot. A rangefinder goes in rangefinder_topic"
        )
        return Status("height", Level.ERROR, message)
    source, reference = origins["altitude_m"].source, str(state.altitude_reference)
    values = {"altitude_m": f"{state.altitude_m:.1f}", "reference": reference, "source": source}
    seen = f"{state.altitude_m:.1f} m above {reference} ({source})"
    if not is_armed and abs(state.altitude_m) > _HIGHEST_DISARMED_M:
        remedy = (
            "Check that it is near 0 once armed, which sets home"
            if reference == "home"
            else "Check that sensor or the terrain data, or set height_reference:=home"
        )
        return Status("height", Level.WARN, f"{seen}, while not armed. {remedy}", values)
    return Status("height", Level.OK, seen, values)


def check_position(state: FlightState) -> Status:
    if state.latitude_deg is None or state.longitude_deg is None:
        message = "There is no position, so nothing can be put on the map. Wait for a GPS fix"
        return Status("position", Level.WARN, message)
    place = f"{state.latitude_deg:.5f}, {state.longitude_deg:.5f}"
    if state.heading_deg is None:
        message = (
            f"{place}, but the camera's heading is unknown, so nothing can be put on the map. It "
            "needs the airframe's attitude, and sound yaw flags or gimbal_yaw_frame"
        )
        return Status("position", Level.WARN, message)
    values = {"heading_deg": f"{state.heading_deg:.1f}"}
    return Status("position", Level.OK, f"{place}, facing {state.heading_deg:.0f} degrees", values)


def check_light(state: FlightState, origins: Origins) -> Status:
    if state.night is None:
        message = (
            "Day or night is unknown: it takes a position and the date. Wait for a GPS fix and "
            "set this computer's clock, or set light:=day or light:=night"
        )
        return Status("light", Level.WARN, message)
    light = "night" if state.night else "day"
    return Status("light", Level.OK, f"{light} ({origins['night'].source})", {"light": light})
