"""The `throttle-guard` command."""

import sys


def main() -> None:
    """pip installs the command even without the [cli] extra, so this file imports nothing that the extra brings."""
    try:
        from throttle_guard_cli.app import app

        app()  # each command imports what it needs, so a package can turn out to be missing here too
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if not package or package.startswith("throttle_guard"):
            raise
        print(
            f"This command needs throttle-guard[cli]: {package} is missing. "
            'Install it again with that extra, as in: pip install "/path/to/checkout[cli]"',
            file=sys.stderr,
        )
        sys.exit(2)  # Exit.BAD_INPUT, whose module needs the extra
