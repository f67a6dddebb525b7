"""`scan`: every table and index, by how much it is throttled and how near it comes to a limit."""
