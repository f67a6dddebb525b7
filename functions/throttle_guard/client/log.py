"""The hook's only output besides its events: one warning for each kind of trouble."""

import logging

_logger = logging.getLogger("throttle_guard.client")
_warned: set[str] = set()


def warn_once(problem: str, detail: object = "") -> None:
    """Log `problem` the first time it occurs. Whatever varies belongs in `detail`."""
    if problem not in _warned:
        _warned.add(problem)
        _logger.warning("throttle-guard %s. %s", problem, detail)
