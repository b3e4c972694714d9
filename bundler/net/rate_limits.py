"""What servers have said of how often they may be asked. It holds for every connection to that server."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping

from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

# As the Hugging Face hub sends it: `RateLimit: "resolvers";r=REQUESTS_LEFT;t=SECONDS_UNTIL_RESET`.
_RATE_LIMIT = re.compile(r";\s*r\s*=\s*([0-9]{1,12})\s*;\s*t\s*=\s*([0-9]{1,9})")
_FEW_REQUESTS_LEFT = 100
TOO_MANY_REQUESTS = 429


def asked_wait(status: int, headers: Mapping[str, str]) -> float | None:
    """How many seconds an answer says to wait before the next request, if it says so."""
    if status >= 400 and "Retry-After" in headers:
        try:
            return Retry().parse_retry_after(headers["Retry-After"])
        except (InvalidHeader, ValueError, OverflowError):
            return None
    stated = _RATE_LIMIT.search(headers.get("RateLimit", ""))
    is_used_up = stated and (int(stated[1]) == 0 or status == TOO_MANY_REQUESTS)
    return float(stated[2]) if stated and is_used_up else None


class RateLimits:
    def __init__(self) -> None:
        self._not_before: dict[str, float] = {}  # by host, on the monotonic clock
        self._strained: set[str] = set()

    def take_answer(self, host: str, status: int, headers: Mapping[str, str]) -> None:
        wait = asked_wait(status, headers)
        if wait is not None:
            self._not_before[host] = max(self._not_before.get(host, 0), time.monotonic() + wait)
        stated = _RATE_LIMIT.search(headers.get("RateLimit", ""))
        if wait is not None or status == TOO_MANY_REQUESTS or (stated and int(stated[1]) < _FEW_REQUESTS_LEFT):
            self._strained.add(host)

    def seconds_to_wait(self, host: str) -> float:
        return max(0.0, self._not_before.get(host, 0) - time.monotonic())

    def allow_extra_requests(self, host: str) -> bool:
        """False for the rest of the run, once the server has limited us or is about to."""
        return host not in self._strained
