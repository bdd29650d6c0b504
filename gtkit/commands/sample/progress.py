"""Progress messages, at a rate that suits a log file too."""

import logging
import time

_logger = logging.getLogger(__name__)
_INTERVAL_SECONDS = 2


class Progress:
    """Logs the progress through `total` items, which are called `noun`."""

    def __init__(self, noun: str, total: int) -> None:
        self._noun, self._total, self._count = noun, total, 0
        self._log_count()

    def add_count(self, count: int) -> None:
        """Record that `count` more items are complete."""
        self._count += count
        if self._count == self._total or time.monotonic() >= self._next_log_time:
            self._log_count()

    def _log_count(self) -> None:
        _logger.info("%s: %s of %s", self._noun, f"{self._count:,}", f"{self._total:,}")
        self._next_log_time = time.monotonic() + _INTERVAL_SECONDS
