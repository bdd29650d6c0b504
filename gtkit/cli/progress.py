"""Show the messages of the "gtkit" logger on standard error."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.text import Text

from gtkit.utils.escaping import escape_control_characters
from gtkit.utils.stages import DEFAULT_STAGE, STAGE_LOGGER

INTERVAL_SECONDS = 5


class _SpinnerHandler(logging.Handler):
    def __init__(self, update_status: Callable[[Text], None]) -> None:
        super().__init__()
        self._update_status = update_status

    def emit(self, record: logging.LogRecord) -> None:
        self._update_status(Text(escape_control_characters(record.getMessage())))


class _LineHandler(logging.Handler):
    """Prints each message on a line, except stages: the current one is printed after an interval without output."""

    def __init__(self) -> None:
        super().__init__()
        self._stage, self._is_stopped = DEFAULT_STAGE, threading.Event()
        self._start_time = self._output_time = time.monotonic()
        self._thread = threading.Thread(target=self._print_stages, daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == STAGE_LOGGER.name:
            self._stage = record.getMessage()
        else:
            self._print_line(record.getMessage())

    def close(self) -> None:
        self._is_stopped.set()
        self._thread.join()
        super().close()

    def _print_stages(self) -> None:
        while not self._is_stopped.wait(self._output_time + INTERVAL_SECONDS - time.monotonic()):
            if time.monotonic() >= self._output_time + INTERVAL_SECONDS:
                self._print_line(f"{self._stage} ({time.monotonic() - self._start_time:.0f} s)")

    def _print_line(self, message: str) -> None:
        self._output_time = time.monotonic()
        sys.stderr.write(escape_control_characters(message) + "\n")  # one write, as two threads print


@contextmanager
def show_progress() -> Iterator[None]:
    """Show gtkit's log messages: beside a spinner on a terminal, and otherwise one per line."""
    logger = logging.getLogger("gtkit")
    with ExitStack() as stack:
        handler = (
            _SpinnerHandler(stack.enter_context(Console(stderr=True).status(DEFAULT_STAGE)).update)
            if sys.stderr.isatty()
            else _LineHandler()
        )
        stack.callback(handler.close)
        stack.callback(logger.removeHandler, handler)
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        yield
