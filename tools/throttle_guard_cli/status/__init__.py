"""`status`: what the guard is doing, and whether it is healthy."""
