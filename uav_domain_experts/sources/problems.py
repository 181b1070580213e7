"""What a reader could not read, said once."""

import logging
import re
from collections import Counter
from collections.abc import Iterable

_log = logging.getLogger(__name__)

_MAX_PROBLEMS = 50
_FRAMES_NAMED_PER_CAUSE = 3


class Problems(list[str]):
    """Each is logged as a warning when it is found, and kept for the command's report."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        super().__init__(known)
        self._causes: Counter[str] = Counter()

    def left_out(self, frame_name: str, error: Exception) -> None:
        """Only the first few frames with one cause are named."""
        cause = re.sub(r"\d+", "", str(error))[:40]
        self._causes[cause] += 1
        if self._causes[cause] <= _FRAMES_NAMED_PER_CAUSE:
            self.report(f"{frame_name} is left out: {error}")

    def report(self, text: str) -> None:
        if len(self) >= _MAX_PROBLEMS:
            text = "There are more problems, which are not listed."
        if text not in self:
            _log.warning("%s", text)
            self.append(text)
