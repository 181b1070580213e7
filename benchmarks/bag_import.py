"""Race `uav-experts dataset import` against a plain rosbags and OpenCV script.

Each side is a whole process, start-up included, on the same one-minute bag in the page cache. Both
write every frame (raw ones as JPEG of quality 95, or PNG for 16 bits) and a line of telemetry for
it. The script takes the latest sample and syncs nothing; the import interpolates, checks the bag's
checksums, and has its files on the disk when it ends.
"""

import argparse
import csv
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

TELEMETRY_HZ = 10


class Case(NamedTuple):
    name: str
    width: int
    height: int
    encoding: str
    rate_hz: int
    frames: int


CASES = (
    Case("1080p JPEG", 1920, 1080, "jpeg", 30, 1800),
    Case("1080p rgb8", 1920, 1080, "rgb8", 10, 600),
    Case("640x512 mono16", 640, 512, "mono16", 30, 1800),
    Case("640x512 mono8", 640, 512, "mono8", 30, 1800),
)
MEMORY_CASE = Case("640x512 JPEG", 640, 512, "jpeg", 30, 900)


def plain_script(bag: Path, out: Path, copy_jpeg: bool) -> None:
    """What people write for themselves. With `copy_jpeg`, what the more careful of them write."""
    from rosbags.highlevel import AnyReader

    out.mkdir()
    altitude = pitch = latitude = longitude = None
    with AnyReader([bag]) as reader, (out / "meta.csv").open("w", newline="") as file:
        table = csv.writer(file)
        words = ("image", "altitude", "attitude_status", "global")
        wanted = [c for c in reader.connections if any(word in c.topic for word in words)]
        for connection, stamp, data in reader.messages(wanted):
            message: Any = reader.deserialize(data, connection.msgtype)
            kind, path = connection.msgtype.rpartition("/")[2], out / f"{stamp}.jpg"
            if kind == "Altitude":
                altitude = message.relative
            elif kind == "NavSatFix":
                latitude, longitude = message.latitude, message.longitude
            elif kind == "GimbalDeviceAttitudeStatus":
                q = message.q
                pitch = math.degrees(math.asin(max(-1, min(1, 2 * (q.x * q.z - q.w * q.y)))))
            elif kind == "CompressedImage" and copy_jpeg:
                path.write_bytes(message.data)
            elif kind == "CompressedImage":
                image: Any = cv2.imdecode(message.data, cv2.IMREAD_COLOR)
                cv2.imwrite(str(path), image)
            elif message.encoding == "mono16":
                path = path.with_suffix(".png")
                cv2.imwrite(str(path), message.data.view(np.uint16).reshape(message.height, -1))
            elif message.encoding == "mono8":
                cv2.imwrite(str(path), message.data.reshape(message.height, -1))
            else:
                image = message.data.reshape(message.height, message.width, 3)
                cv2.imwrite(str(path), cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
            if kind.endswith("Image"):
                table.writerow([path.name, stamp, altitude, pitch, latitude, longitude])


def write_bag(path: Path, case: Case) -> None:
    """Eight views of textured ground with sensor noise, over and over, with PX4's telemetry."""
    from uav_domain_experts.core.camera import Camera
    from uav_domain_experts.core.flight import FlightState
    from uav_domain_experts.messages.codecs import encode_image
    from uav_domain_experts.sources.bag_writer import BagWriter
    from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages

    random = np.random.default_rng(0)
    size, channels = (case.width, case.height), 1 if "mono" in case.encoding else 3
    pictures: list[Any] = []
    for _ in range(8):
        layers = (random.normal(0, 20, (side, side, channels)) for side in (8, 64, 256))
        ground = sum(cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for layer in layers)
        ground = ground + random.normal(128, 2, np.shape(ground))
        if case.encoding == "mono16":
            pictures.append((7000 + 4 * ground).astype(np.uint16))
        else:
            image = ground.clip(0, 255).astype(np.uint8)
            jpeg = case.encoding == "jpeg"
            pictures.append(encode_image(image, jpeg_quality=80) if jpeg else image)
    camera = Camera.centred(*size, 1000)
    with BagWriter(path) as bag:
        for index in range(case.frames):
            stamp_ns = 1_718_971_200 * 10**9 + index * 10**9 // case.rate_hz
            messages = camera_messages(pictures[index % 8], camera, stamp_ns)
            if index % (case.rate_hz // TELEMETRY_HZ) == 0:
                state = FlightState(
                    60, 45, heading_deg=index % 360, latitude_deg=48, longitude_deg=9
                )
                messages = telemetry_messages(state, stamp_ns) + messages
            for message in messages:
                data = message.data
                if case.encoding == "rgb8":  # What most drivers publish.
                    data = data[:64].replace(b"bgr8", b"rgb8") + data[64:]
                bag.write(message.topic, message.type, message.arrival_ns, data)


def measure(arguments: list[str], out: Path, frames: int) -> tuple[float, float]:
    """A process's seconds and its peak memory in MiB."""
    os.sync()
    started = time.perf_counter()
    command = [sys.executable, *arguments, str(out)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        remarks = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    written = sum(path.suffix in (".jpg", ".png") for path in out.rglob("*"))
    if status or written != frames:
        sys.exit(f"{' '.join(command)} wrote {written} of {frames} frames:\n{remarks}")
    shutil.rmtree(out)
    return seconds, usage.ru_maxrss / 1024


def make_bag(folder: Path, case: Case) -> Path:
    """In another process: a child's peak memory starts from its parent's."""
    subprocess.run(
        [sys.executable, __file__, "write", str(folder / "bag"), *map(str, case)], check=True
    )
    return folder / "bag"


def our_import(bag: Path) -> list[str]:
    return ["-m", "uav_domain_experts", "dataset", "import", str(bag)]


def race(case: Case, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bag = make_bag(Path(scratch), case)
        sides = {"import": our_import(bag), "plain script": [__file__, "plain", str(bag)]}
        if case.encoding == "jpeg":
            sides["script that copies the JPEGs"] = [__file__, "copy", str(bag)]
        times: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(repeats):
            for name, arguments in sides.items():
                times[name].append(measure(arguments, Path(scratch) / "out", case.frames)[0])
    ours = statistics.median(times.pop("import"))
    print(f"{case.name}, {case.frames} frames: import {ours:.2f} s")
    for name, seconds in times.items():
        theirs = statistics.median(seconds)
        print(f"  {name} {theirs:.2f} s: the import is {theirs / ours:.2f}x as fast")


def memory() -> None:
    for factor in (1, 10):
        case = MEMORY_CASE._replace(frames=MEMORY_CASE.frames * factor)
        with tempfile.TemporaryDirectory() as scratch:
            bag = make_bag(Path(scratch), case)
            seconds, peak = measure(our_import(bag), Path(scratch) / "out", case.frames)
        print(f"{case.name}, {case.frames} frames: {seconds:.2f} s, peak memory {peak:.0f} MiB")


def main() -> None:
    match sys.argv[1:]:
        case ["plain" | "copy" as kind, bag, out]:
            plain_script(Path(bag), Path(out), copy_jpeg=kind == "copy")
        case ["write", bag, name, width, height, encoding, rate_hz, frames]:
            sizes = int(width), int(height)
            write_bag(Path(bag), Case(name, *sizes, encoding, int(rate_hz), int(frames)))
        case _:
            parser = argparse.ArgumentParser(description=__doc__)
            parser.add_argument("--only", choices=[*(case.encoding for case in CASES), "memory"])
            parser.add_argument("--repeats", type=int, default=3)
            options = parser.parse_args()
            bytecode = tempfile.TemporaryDirectory()  # Both sides compiled, as when installed.
            os.environ["PYTHONPYCACHEPREFIX"] = bytecode.name
            os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
            print(f"{len(os.sched_getaffinity(0))} cores, median of {options.repeats}")
            for case in CASES:
                if options.only in (None, case.encoding):
                    race(case, options.repeats)
            if options.only in (None, "memory"):
                memory()


if __name__ == "__main__":
    main()
