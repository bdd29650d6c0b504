"""Log the current stage of a run. The command line shows it only on a terminal or in a long run."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

DEFAULT_STAGE = "Working"
STAGE_LOGGER = logging.getLogger("gtkit.stage")


@contextmanager
def log_stage(description: str) -> Iterator[None]:
    """Log `description` on entry, and `DEFAULT_STAGE` on exit."""
    STAGE_LOGGER.info(description.encode(errors="backslashreplace").decode())  # a path may hold surrogates
    try:
        yield
    finally:
        STAGE_LOGGER.info(DEFAULT_STAGE)


def log_items[Item](description: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    """Yield `items`, and log `description` with the number yielded out of `total`."""
    with log_stage(description):
        for count, item in enumerate(items, 1):
            STAGE_LOGGER.info("%s: %d of %d", description, count, total)
            yield item
