"""Lengths of time, in seconds. A moment in time, named `..._at` or `..._until`, is in seconds since the epoch."""

MINUTE = 60
HOUR = 3600
DAY = 86400
WEEK = 7 * DAY


def end_of_hour(moment: float) -> float:
    """When the clock hour that `moment` falls in ends."""
    return (moment // HOUR + 1) * HOUR
