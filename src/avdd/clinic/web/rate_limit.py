"""Limits on the events per minute. One server runs per site, so they are counted in memory."""

import threading
import time
from collections import Counter, deque

_WINDOW_SECONDS = 60


class RateLimiter:
    """Counts the events of each key within the last minute."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._events: deque[tuple[float, str]] = deque()
        self._counts: Counter[str] = Counter()

    def try_acquire(self, key: str, max_count: int) -> bool:
        """Count an event and return True, unless `key` has had `max_count` within the minute."""
        with self._lock:
            now = time.monotonic()
            while self._events and self._events[0][0] < now - _WINDOW_SECONDS:
                expired_key = self._events.popleft()[1]
                self._counts[expired_key] -= 1
                if not self._counts[expired_key]:
                    del self._counts[expired_key]
            if self._counts[key] >= max_count:
                return False
            self._events.append((now, key))
            self._counts[key] += 1
            return True
