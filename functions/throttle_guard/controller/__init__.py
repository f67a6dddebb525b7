"""The work of the functions: read from AWS, ask the core what to do, do it, and tell people."""
