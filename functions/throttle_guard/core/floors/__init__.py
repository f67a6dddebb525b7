"""The reasons to hold a limit up: a module for each source of floors."""
