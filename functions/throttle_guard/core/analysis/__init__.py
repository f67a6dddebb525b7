"""What the metrics say: why a table is throttled, how badly, and what it will need."""
