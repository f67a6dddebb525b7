"""`replay`: `past_traffic` writes a table's own history as a scenario, and `run` plays it."""
