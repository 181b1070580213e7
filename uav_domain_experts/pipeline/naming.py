"""Names for a flight's outputs, which never replace an earlier one's, whatever the clock says."""

import itertools
import time
from collections.abc import Iterator
from datetime import datetime, timezone

from uav_domain_experts.messages.stamps import NS_PER_S


def time_label(utc_ns: int | None) -> str:
    """Such as 20240915T210000Z. Without the autopilot's time, it is this computer's."""
    moment = datetime.fromtimestamp((utc_ns or time.time_ns()) // NS_PER_S, timezone.utc)
    return f"{moment:%Y%m%dT%H%M%SZ}"


def numbered(stem: str) -> Iterator[str]:
    """The stem, then stem-2, stem-3 and so on."""
    return itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
