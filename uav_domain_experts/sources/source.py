"""What every source of frames offers."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.cores import usable_cores
from uav_domain_experts.core.errors import ImageError, SourceError
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.messages.codecs import EncodedImage, encode_image
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.problems import Problems

SourceKind = Literal["bag", "video", "photos"]

_MAX_THREADS = 8


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class SourceFrame:
    """A frame whose pixels are decoded only when `read` is called, which may raise `ImageError`.

    `index` is its place among all the source's frames, kept or not. `original` is the source's
    own file, where it has one. `day` is the date by the camera's clock. `clock_ns` is the time of
    a video's frame or of a photo, by any clock that tells how far apart two of them are.
    """

    index: int
    name: str
    stamp_ns: int | None
    state: FlightState
    provenance: Mapping[str, Provenance]
    camera: Camera | None
    read: Callable[[], Image]
    original: EncodedImage | None = None
    lossless: bool = False
    day: str | None = None
    clock_ns: int | None = None

    def frame(self) -> Frame:
        return Frame(self.read(), self.stamp_ns, self.state, self.camera, self.provenance)

    def encode(self, *, lossless: bool = False) -> EncodedImage:
        """The original if there is one. Otherwise a JPEG, or a PNG where nothing may be lost."""
        return self.original or encode_image(self.read(), lossless=lossless or self.lossless)


class Thinning:
    """Lets through one frame in each `every_s` seconds, without drifting with their jitter."""

    def __init__(self, every_s: float | None) -> None:
        self._period_ns = round((every_s or 0) * NS_PER_S)
        self._due_ns: int | None = None

    def keeps(self, time_ns: int | None) -> bool:
        if not self._period_ns or time_ns is None:
            return True
        late_ns = self._period_ns if self._due_ns is None else time_ns - self._due_ns
        if -self._period_ns * 1.01 <= late_ns < -self._period_ns / 100:
            return False
        in_step = abs(late_ns) < self._period_ns / 2
        self._due_ns = time_ns + self._period_ns - (late_ns if in_step else 0)
        return True


class FrameSource(ABC):
    """Frames in order. Those that cannot be read are counted in `skipped`, and `problems` says why.

    `total` is the number of frames where that is known beforehand.
    """

    kind: ClassVar[SourceKind]

    def __init__(self, path: Path, options: SourceOptions) -> None:
        self.path = path
        self.name = path.resolve().name if path.is_dir() else path.stem
        self.options = options
        self.total: int | None = None
        self.problems = Problems()
        self.skipped = 0

    @abstractmethod
    def __iter__(self) -> Iterator[SourceFrame]: ...

    def __enter__(self) -> "FrameSource":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:  # noqa: B027 (Most sources hold nothing open between frames.)
        pass

    def rate_hz(self) -> float | None:
        """The camera's frame rate, where it has one."""
        return None

    def frame_name(self, index: int) -> str:
        return f"{self.name}_{index:06d}"

    def skip(self, name: str, error: ImageError | SourceError) -> None:
        self.skipped += 1
        self.problems.left_out(name, error)

    def encoded(self, *, lossless: bool = False) -> Iterator[tuple[SourceFrame, EncodedImage]]:
        """Each readable frame with its file, encoded on all cores while the next ones are read."""
        threads = min(usable_cores(), _MAX_THREADS)
        pending: deque[tuple[SourceFrame, Future[EncodedImage]]] = deque()

        def finish(leaving: int) -> Iterator[tuple[SourceFrame, EncodedImage]]:
            while len(pending) > leaving:
                frame, future = pending.popleft()
                try:
                    yield frame, future.result()
                except ImageError as error:
                    self.skip(frame.name, error)

        with ThreadPoolExecutor(threads, thread_name_prefix="encode") as pool:
            for frame in self:
                if frame.original is None:
                    pending.append((frame, pool.submit(frame.encode, lossless=lossless)))
                    yield from finish(leaving=2 * threads)
                else:
                    yield from finish(leaving=0)
                    yield frame, frame.original
            yield from finish(leaving=0)
