"""What the live table and its metrics show: whose each value is, why it is throttled, and what its load has been."""
