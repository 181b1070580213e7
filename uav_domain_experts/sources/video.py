"""Writing H.264 video that browsers and phones play."""

from fractions import Fraction
from pathlib import Path

import cv2

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.pixels import Image, to_bgr, to_uint8


class VideoWriter:
    """An MP4 with the size of its first frame. Frames of another size are scaled to it."""

    def __init__(self, path: Path, fps: float) -> None:
        try:
            import av
        except ImportError:
            raise SettingError("writing a video needs PyAV: pip install av") from None
        if not 0.01 <= fps <= 1000:
            raise SettingError(f"a video needs 0.01 to 1000 frames a second, not {fps}")
        self._container = av.open(
            str(Path(path).absolute()), "w", format="mp4", options={"movflags": "faststart"}
        )
        self._stream = self._container.add_stream("libx264", Fraction(fps).limit_denominator(1001))
        self._codec = self._stream.codec_context
        self._codec.pix_fmt = "yuv420p"
        self._codec.options = {"preset": "veryfast", "crf": "21"}
        self._from_array = av.VideoFrame.from_ndarray
        self._size: tuple[int, int] | None = None
        self._closed = False

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, image: Image) -> None:
        height, width = image.shape[:2]
        if self._size is None:
            self._size = width + width % 2, height + height % 2  # H.264 halves the chroma.
            self._codec.width, self._codec.height = self._size
        image = to_bgr(to_uint8(image))
        if (width, height) != self._size:
            image = cv2.resize(image, self._size, interpolation=cv2.INTER_AREA)
        planes: Image = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        self._container.mux(self._stream.encode(self._from_array(planes, format="yuv420p")))

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        try:
            if self._size is not None:
                self._container.mux(self._stream.encode())
        finally:
            self._container.close()
