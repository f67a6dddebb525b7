"""Decisions, as pure functions of a table, its metrics, its record and the time."""
