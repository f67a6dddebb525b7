"""Lengths of time, in seconds. A moment in time, named `..._at` or `..._until`, is in seconds since the epoch."""

MINUTE = 60
HOUR = 3600
DAY = 86400
WEEK = 7 * DAY
