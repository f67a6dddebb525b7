"""What people must hear, and for how long."""
