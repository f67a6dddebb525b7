"""Asks before a change."""

import sys

import typer

from throttle_guard_cli.failures import CommandError, Exit


def has_terminal() -> bool:
    return sys.stdin.isatty()


def confirm(question: str, yes: bool) -> None:
    """Returns only if the change may go ahead. It asks on standard error, which keeps `--json` clean."""
    if yes:
        return
    if not has_terminal():
        raise CommandError("Nothing was changed: there is no terminal to ask on. Add --yes.", Exit.DECLINED)
    if not typer.confirm(question, err=True):
        raise CommandError("Nothing was changed.", Exit.DECLINED)
