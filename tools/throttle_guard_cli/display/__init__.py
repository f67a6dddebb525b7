"""Shows what happened to tables, in a browser or a terminal.

`page` has the data, which can come from CloudWatch or, through `simulated`, from finished simulations.
`html` and `terminal` show it, and keep it to a length that can be read.
"""
