"""What to change, in which calls, and when to look again."""
