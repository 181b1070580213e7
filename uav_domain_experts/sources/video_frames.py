"""A video's frames, with the telemetry of the SRT or CSV file beside it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from uav_domain_experts.core.errors import ImageError, SourceError
from uav_domain_experts.core.files import is_utf8
from uav_domain_experts.messages.codecs import check_size
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.sources.dji_srt import read_srt
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.readings import FlightLog, Reading, camera_for, completed
from uav_domain_experts.sources.source import FrameSource, SourceFrame, Thinning
from uav_domain_experts.sources.tables import NoHeader
from uav_domain_experts.sources.telemetry_csv import TelemetryCsv
from uav_domain_experts.sources.walking import folded

_MAX_FAILURES_IN_A_ROW = 100
_SLACK_NS = 5 * NS_PER_S


class VideoFrames(FrameSource):
    """A frame's stamp is its time in the video."""

    kind = "video"

    def __init__(self, path: Path, options: SourceOptions) -> None:
        super().__init__(path, options)
        capture = self._open()
        self.fps = capture.get(cv2.CAP_PROP_FPS) or 30.0
        self._count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        capture.release()
        self.total = None if options.every_s else self._count or None
        self._logs = list(self._read_logs(round(self._count / self.fps * NS_PER_S)))

    def __iter__(self) -> Iterator[SourceFrame]:
        capture, thinning = self._open(), Thinning(self.options.every_s)
        index = -1
        try:
            for index, time_ns in enumerate(self._grab(capture)):
                if not thinning.keeps(time_ns):
                    continue
                name = self.frame_name(index)
                found, image = capture.retrieve()
                if not found:
                    self.skip(name, ImageError("it does not decode"))
                    continue
                reading = Reading()
                for log in self._logs:
                    reading = log.at(time_ns).over(reading)
                reading = completed(reading, self.options)
                yield SourceFrame(
                    index=index,
                    name=name,
                    stamp_ns=time_ns,
                    state=reading.state,
                    provenance=reading.provenance,
                    camera=camera_for(image.shape[1], image.shape[0], self.options, reading),
                    read=partial(np.asarray, image),
                    day=reading.day,
                    clock_ns=time_ns,
                )
        finally:
            capture.release()
        if index + 2 < self._count:
            self.problems.report(
                f"{self.path} gave {index + 1} of its {self._count} frames: it may be cut short"
            )

    def rate_hz(self) -> float:
        return self.fps

    def _open(self) -> cv2.VideoCapture:
        if not is_utf8(name := str(self.path.absolute())):  # OpenCV would crash.
            raise SourceError(f"the path {name!r} is not in UTF-8: rename it")
        capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG)
        if not capture.isOpened():
            raise SourceError(
                f"{self.path} cannot be read as a video. An MP4 or MOV whose recording was cut off "
                "has no index, and needs repair first"
            )
        sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
        check_size(*(int(capture.get(side)) for side in sides))
        return capture

    def _grab(self, capture: cv2.VideoCapture) -> Iterator[int]:
        """Step to each frame and give its time, carrying on past damaged ones."""
        time_ns = -1
        while any(capture.grab() for _ in range(_MAX_FAILURES_IN_A_ROW)):
            stated_ns = round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
            time_ns = stated_ns if stated_ns > time_ns else time_ns + round(NS_PER_S / self.fps)
            yield time_ns

    def _read_logs(self, duration_ns: int) -> Iterator[FlightLog]:
        """Later ones win: a CSV over the drone's own SRT, and a file given by hand over both."""
        named = self.options.telemetry_file
        beside = {
            path.suffix.lower(): path
            for path in self.path.parent.iterdir()
            if folded(path.stem) == folded(self.path.stem)
        }
        if named is not None:
            beside.pop(".srt" if named.suffix.lower() == ".srt" else ".csv", None)
        for path in filter(None, (beside.get(".srt"), beside.get(".csv"), named)):
            is_srt = path.suffix.lower() == ".srt"
            try:
                if is_srt:
                    log = read_srt(path, self.options.telemetry, self.problems)
                else:
                    log = TelemetryCsv(path, self.options).for_video(self.fps, duration_ns)
            except SourceError as error:
                # A file that was only found here, and is no telemetry, does not stop the video.
                if path is named or not (is_srt or isinstance(error, NoHeader)):
                    raise
                self.problems.report(f"{error}, so it is not used")
                continue
            if log.start_ns > _SLACK_NS or log.end_ns < duration_ns - _SLACK_NS:
                self.problems.report(
                    f"{path} covers {log.start_ns / NS_PER_S:.0f} to {log.end_ns / NS_PER_S:.0f} s "
                    f"of the video's {duration_ns / NS_PER_S:.0f} s: the rest has no flight state"
                )
            yield log
