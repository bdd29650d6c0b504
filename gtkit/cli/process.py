"""The process around a command: its standard streams, signals and exit code."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO
lazy import textwrap
lazy import traceback

from gtkit.i18n.message import _

EXIT_INPUT_ERROR, EXIT_FAILURE = 2, 3


class GuardedStream(io.TextIOWrapper):
    """A standard stream that records a write error and discards further output.

    Raising would let Typer and Rich exit with 1, and would abort a run whose files can still be written.
    """

    error: OSError | None = None

    def write(self, text: str) -> int:
        with self._record_error():
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with self._record_error():
            super().flush()

    @contextmanager
    def _record_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = error
            with open(os.devnull, "wb") as null_device:
                os.dup2(null_device.fileno(), self.fileno())


@contextmanager
def guard_streams() -> Iterator[None]:
    """Replace exit codes 0 and 1 with `EXIT_FAILURE` if standard output or standard error lost any text."""
    original_streams = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = stdout, stderr = _guard_stream(sys.stdout), _guard_stream(sys.stderr)
    try:
        yield
    except SystemExit as exit_request:
        stdout.flush()
        if stdout.error:
            _print_error(_("Standard output cannot be written: {error}.", stdout.error.strerror))
        stderr.flush()
        if (stdout.error or stderr.error) and exit_request.code in (None, 0, 1):
            sys.exit(EXIT_FAILURE)
        raise
    finally:
        sys.stdout, sys.stderr = original_streams
        stdout.detach()
        stderr.detach()


def _guard_stream(stream: TextIO | None) -> GuardedStream:
    if stream is None:  # closed at startup; writes to a read-only descriptor fail in the same way
        return GuardedStream(io.FileIO(os.open(os.devnull, os.O_RDONLY), "w"), "utf-8", "backslashreplace")
    # A class name may be outside the terminal's encoding.
    return GuardedStream(stream.buffer, stream.encoding, "backslashreplace", line_buffering=True)


def install_signal_handlers() -> None:
    """Make termination unwind the stack, which removes temporary files and ends child processes."""
    for number in signal.valid_signals():
        if getattr(number, "name", "") in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _exit_on_signal)


def _exit_on_signal(number: int, _frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # a repeated signal must not interrupt the cleanup
    sys.exit(128 + number)


@contextmanager
def exit_on_failure() -> Iterator[None]:
    """Turn an exception into one line and `EXIT_FAILURE`, where Python would print a traceback and exit with 1."""
    try:
        yield
    except Exception as error:
        if sys.flags.dev_mode:
            traceback.print_exc()
        _print_error(_describe_failure(error))
        sys.exit(EXIT_FAILURE)


def has_working_directory() -> bool:
    try:
        os.getcwd()
    except FileNotFoundError:
        return False
    return True


def describe_missing_directory() -> str:
    return _("The working directory no longer exists. Change to another directory.")


def _describe_failure(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return _("Out of memory. Free some memory, or use a smaller input.")
    if isinstance(error, FileNotFoundError) and not has_working_directory():
        return describe_missing_directory()
    return _("Unexpected failure: {error}. Set PYTHONDEVMODE=1 for a traceback.", textwrap.shorten(repr(error), 300))


def _print_error(message: str) -> None:
    print("Error:", *message.split(), file=sys.stderr)
