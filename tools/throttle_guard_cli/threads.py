"""Runs calls side by side, with progress. The threads are daemons, so that Ctrl-C need not wait for AWS."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, as_completed, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import TypeVar

import typer

from throttle_guard_cli.output import progress

READERS = 10  # the size of botocore's connection pool
MOST_PLACES_AT_ONCE = 32

Item = TypeVar("Item")
Result = TypeVar("Result")


def for_each(read: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """Call `read` on the items concurrently, and return the results in order. The first error cancels the rest."""
    futures = [Future[Result]() for _ in items]
    try:
        _start(read, items, futures, READERS)
        return [future.result() for future in progress(futures, description)]
    finally:
        for future in futures:
            future.cancel()


def side_by_side(
    work: Callable[[Item], Result], items: Sequence[Item], description: str, stop: Event, *, is_change: bool = False
) -> list[Future[Result]]:
    """Call `work` on the items concurrently, and return the futures. Ctrl-C sets `stop`, and cancels those not begun.

    With `is_change`, it then waits for the running calls, so that their outcome is known, unless Ctrl-C comes again.
    """
    futures = [Future[Result]() for _ in items]
    try:
        _start(work, items, futures, MOST_PLACES_AT_ONCE)
        for _ in progress(as_completed(futures), description, len(futures)):
            pass
    except KeyboardInterrupt:
        stop.set()
        begun = [future for future in futures if not future.cancel()]
        if is_change:
            with suppress(KeyboardInterrupt):
                typer.echo("Finishing the changes that are under way. Ctrl-C again leaves them.", err=True)
                wait(begun)
    return futures


def _start(work: Callable[[Item], Result], items: Sequence[Item], futures: list[Future[Result]], threads: int) -> None:
    """Run the work on daemon threads. Python would wait for a ThreadPoolExecutor's threads before it exits."""
    waiting = SimpleQueue[tuple[Item, Future[Result]]]()
    for task in zip(items, futures, strict=True):
        waiting.put(task)

    def run() -> None:
        with suppress(Empty):
            while True:
                item, future = waiting.get_nowait()
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(work(item))
                    except Exception as error:
                        future.set_exception(error)

    for _ in items[:threads]:
        Thread(target=run, daemon=True).start()
