"""What stops a command, as a line with the fix."""

from enum import IntEnum

from throttle_guard.core.inputs import InputError


class Exit(IntEnum):
    ATTENTION = 1  # the command ran, and what it found needs a person
    BAD_INPUT = 2
    AWS = 3  # credentials, permissions, or AWS itself
    NOT_FOUND = 4  # no such table, or no guard


class CommandError(Exception):
    def __init__(self, line: str, exit_code: Exit) -> None:
        super().__init__(line)
        self.exit_code = exit_code


def explain(error: Exception) -> CommandError | None:
    """None for a bug, which deserves its traceback."""
    if isinstance(error, InputError):
        return CommandError(str(error), Exit.BAD_INPUT)
    return error if isinstance(error, CommandError) else None
