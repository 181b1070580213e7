"""What a reader could not read, said once."""

import logging

_log = logging.getLogger(__name__)

_MAX_PROBLEMS = 50


class Problems(list[str]):
    """Each is logged as a warning when it is found, and kept for the command's report."""

    def report(self, text: str) -> None:
        if len(self) >= _MAX_PROBLEMS:
            text = "There are more problems, which are not listed."
        if text not in self:
            _log.warning("%s", text)
            self.append(text)
