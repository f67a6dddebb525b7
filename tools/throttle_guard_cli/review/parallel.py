"""Makes a call for each of many tables."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from throttle_guard_cli.output import progress

CALLERS = 10  # the size of botocore's connection pool

Item = TypeVar("Item")
Result = TypeVar("Result")


def for_each(read: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """The clients have to exist already: boto3 cannot make them safely from several threads."""
    with ThreadPoolExecutor(CALLERS) as pool:
        return list(progress(pool.map(read, items), description, len(items)))
