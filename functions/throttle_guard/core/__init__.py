"""Every decision that the guard makes, with no I/O and no clock. Start at `assess` and `planner`."""
