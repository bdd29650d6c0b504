"""Process-based parallelism for parsers."""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO
lazy from tempfile import TemporaryFile

CORE_COUNT = min(len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1, 8)


def partition_items[Item](items: Sequence[Item], max_partitions: int) -> list[Sequence[Item]]:
    """Split `items` into even, consecutive partitions: one per core, at most `max_partitions` and at least one."""
    count = max(min(CORE_COUNT, max_partitions, len(items)), 1)
    return [items[len(items) * index // count : len(items) * (index + 1) // count] for index in range(count)]


def map_in_processes[Item, Value](function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """Apply `function` to each of `items` in a process of its own. This suits parsers, which hold the GIL.

    `function` must have no side effects and acquire no other lock. Only Linux forks safely, so elsewhere the items are
    processed sequentially.

    A fork shares the input and starts in a millisecond. `ProcessPoolExecutor` is slower, cannot fork in a threaded host
    that turns warnings into errors, and does not kill its workers when the caller is interrupted.
    """
    if sys.platform != "linux":
        return [function(item) for item in items]
    with ExitStack() as stack:
        result_getters = [stack.enter_context(_run_in_child(partial(function, item))) for item in items[1:]]
        return [*map(function, items[:1]), *(get_result() for get_result in result_getters)]


@contextmanager
def _run_in_child[Value](task: Callable[[], Value]) -> Iterator[Callable[[], Value]]:
    """Yield a function that waits for the result of `task`. If the child fails, it reruns `task` in this process.

    The rerun raises the task's error with its traceback.
    """
    with ExitStack() as stack:
        child_pid: int | None = None

        def wait_for_success() -> bool:
            nonlocal child_pid
            status = 1
            with suppress(ChildProcessError):  # a host that ignores SIGCHLD leaves nothing to wait for
                status = os.waitpid(child_pid, 0)[1] if child_pid else 1
            child_pid = None
            return status == 0

        def get_result() -> Value:
            if not wait_for_success():
                return task()
            result_file.seek(0)
            value: Value = pickle.load(result_file)
            return value

        try:
            with suppress(OSError):
                result_file = stack.enter_context(TemporaryFile())
                child_pid = _start_child(lambda: _dump_result(task, result_file))
            yield get_result
        finally:
            if child_pid:
                with suppress(ProcessLookupError):
                    os.kill(child_pid, signal.SIGKILL)
                wait_for_success()


def _dump_result(task: Callable[[], object], file: IO[bytes]) -> None:
    gc.disable()  # the child must not run the finalizers of the parent's objects
    pickle.dump(task(), file, pickle.HIGHEST_PROTOCOL)
    file.flush()


def _start_child(task: Callable[[], None]) -> int:
    """Run `task` in a forked process, and return its pid, or 0 if it ended before it could start `task`.

    The child sends its pid through a pipe. In a process with threads `os.fork` warns after forking, and so returns
    nothing if the host's filters turn warnings into errors.
    """
    parent_pid, (read_descriptor, write_descriptor) = os.getpid(), os.pipe()
    with open(read_descriptor, "rb", 0) as reader, open(write_descriptor, "wb", 0) as writer:
        try:
            with suppress(DeprecationWarning):
                os.fork()
            if os.getpid() != parent_pid:
                writer.write(os.getpid().to_bytes(8))
                task()
                os._exit(0)
        finally:
            if os.getpid() != parent_pid:
                os._exit(1)
        writer.close()
        return int.from_bytes(reader.read(8))
