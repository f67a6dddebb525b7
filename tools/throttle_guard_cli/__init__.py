"""The `throttle-guard` command."""

from throttle_guard_cli.app import app as main

__all__ = ["main"]
