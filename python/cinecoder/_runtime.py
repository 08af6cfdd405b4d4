"""Calling the library: its warnings, and Ctrl-C."""

import inspect
import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import TypeVar

from . import _native

T = TypeVar("T")

PACKAGE_DIRECTORY = os.path.dirname(__file__) + os.sep
POLL_SECONDS = 0.1

logger = logging.getLogger("cinecoder")
# Without a handler, logging would print each warning a second time.
logger.addHandler(logging.NullHandler())


class CinecoderWarning(UserWarning):
    """A call succeeded, but skipped or assumed something that may change its result."""


def emit_warning(text: str) -> None:
    """Logs a warning, and issues it at the first line of the call stack that is outside the package."""
    logger.warning(text)
    frame = inspect.currentframe()
    assert frame is not None
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE_DIRECTORY):
        frame = frame.f_back
    # `warnings.warn` would store every distinct text, which in a long-running service is a leak.
    warnings.warn_explicit(
        text, CinecoderWarning, frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__")
    )


def emit_messages(messages: Iterable[tuple[bool, str]]) -> None:
    """Issues the library's warnings, and logs its notes at the level INFO."""
    for is_warning, text in messages:
        if is_warning:
            emit_warning(text)
        else:
            logger.info(text)


def run_interruptibly(task: Callable[[], T]) -> T:
    """Runs `task` on another thread, since only a thread that is in Python receives KeyboardInterrupt."""
    future: Future[T] = Future()

    def run_task() -> None:
        try:
            future.set_result(task())
        except BaseException as error:  # noqa: BLE001 (`future.result` raises it again)
            future.set_exception(error)

    threading.Thread(target=run_task, daemon=True).start()
    while not future.done():
        wait([future], timeout=POLL_SECONDS)
    return future.result()


def run_cancellably(task: Callable[[_native.CancellationToken], T]) -> T:
    """`run_interruptibly`, for a task that stops when its token is cancelled."""
    token = _native.CancellationToken()
    try:
        return run_interruptibly(lambda: task(token))
    finally:
        token.cancel()
