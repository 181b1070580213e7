"""Whether the lens is known, the model suits the camera, and the computer keeps up."""

import math
import statistics
from collections.abc import Sequence

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.pixels import Image, is_colour, to_uint8
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.messages.images import CameraInfo, read_camera
from uav_domain_experts.pipeline.status import Level, Status

_REAL_LENSES_DEG = (0.5, 170.0)
_LOWEST_USEFUL_CEILING_M = 30.0
_SLOWEST_HZ = 1.0
_KEEPING_UP = 0.9
_CALIBRATE = "calibrate the camera, or set field_of_view_deg or focal_px"


def check_calibration(image: Image, camera: Camera | None, info: CameraInfo | None) -> Status:
    """`camera` is the lens that the pipeline takes for this image."""
    height, width = image.shape[:2]
    if camera is None:
        if info is None:
            cause = "No camera_info arrives. Name its topic with camera_info:="
        elif (stated := read_camera(info)) is None:
            cause = "camera_info holds no calibration. Give the driver its calibration file"
        else:
            cause = (
                f"camera_info is for {stated.width}x{stated.height}, and the images are "
                f"{width}x{height}. Use the driver's mode that was calibrated"
            )
        message = f"{cause}, or {_CALIBRATE}. Until then, the training camera's lens is assumed"
        return Status("calibration", Level.WARN, message)
    view_deg = math.degrees(2 * math.atan(width / 2 / camera.fx_px))
    values = {"focal_px": f"{camera.focal_px:.0f}", "field_of_view_deg": f"{view_deg:.1f}"}
    seen = f"{width}x{height}, focal length {camera.focal_px:.0f} px, {view_deg:.0f} degrees across"
    centred = 0 < camera.cx_px < width and 0 < camera.cy_px < height
    if not (centred and _REAL_LENSES_DEG[0] < view_deg < _REAL_LENSES_DEG[1]):
        message = (
            f"{seen}, centred on ({camera.cx_px:.0f}, {camera.cy_px:.0f}). That is no real lens, "
            f"and would spoil every height and position: {_CALIBRATE}"
        )
        return Status("calibration", Level.ERROR, message, values)
    return Status("calibration", Level.OK, seen, values)


def check_model(
    detector: Detector, health: Status, image: Image | None, camera: Camera | None
) -> Status:
    """`health` is the detector node's own status, over the frames that were heard."""
    manifest = detector.bundle.manifest
    values = {"model": manifest.name, "camera": manifest.camera.kind}
    if health.level is not Level.OK:
        return Status("model", health.level, health.message, values)
    name = f"{manifest.name}, for {manifest.camera.kind} cameras"
    if image is None:
        return Status("model", Level.OK, f"{name}, loads", values)
    if manifest.camera.kind == "colour" and not is_colour(to_uint8(image)):
        message = f"{name}, gets images with no colour. For a thermal camera, set model:=thermal"
        return Status("model", Level.WARN, message, values)
    if not (camera and manifest.camera.focal_px and manifest.telemetry.altitude_m):
        return Status("model", Level.OK, f"{name}, takes these images", values)
    low_m, high_m = detector.scaler.known_altitudes_m(image.shape, camera.focal_px)
    values |= {"lowest_m": f"{low_m:.0f}", "highest_m": f"{high_m:.0f}"}
    suits = f"{name}, knows the view of this lens from {low_m:.0f} to {high_m:.0f} m"
    if high_m < _LOWEST_USEFUL_CEILING_M:
        message = (
            f"{suits} only: higher up, objects are smaller than any it was trained on. Fly that "
            "low, fit a longer lens, or train on this camera"
        )
        return Status("model", Level.WARN, message, values)
    return Status("model", Level.OK, suits, values)


def check_speed(
    backend: str, frame_times_ms: Sequence[float], camera_hz: float | None, *, shared: bool
) -> Status:
    """`shared` says that a detector node ran beside this check, perhaps on the same cores."""
    if not frame_times_ms:
        return Status("speed", Level.OK, f"{backend}, with no frame to time", {"backend": backend})
    frame_ms = statistics.median(frame_times_ms)
    most_hz = 1000 / frame_ms
    values = {"backend": backend, "frame_ms": f"{frame_ms:.1f}", "most_hz": f"{most_hz:.1f}"}
    seen = f"{backend} takes {frame_ms:.0f} ms a frame, which is {most_hz:.1f} a second"
    if most_hz >= max(_KEEPING_UP * (camera_hz or 0), _SLOWEST_HZ):
        return Status("speed", Level.OK, f"{seen}, and keeps up", values)
    remedy = (
        "A detector node is running as well: stop it, and check again"
        if shared
        else "Try another backend, more threads, a smaller model or smaller images"
    )
    if most_hz < _SLOWEST_HZ:
        return Status(
            "speed", Level.ERROR, f"{seen}, so ground would pass unseen. {remedy}", values
        )
    message = f"{seen} of the camera's {camera_hz:.1f}. The others are dropped. {remedy}"
    return Status("speed", Level.WARN, message, values)
