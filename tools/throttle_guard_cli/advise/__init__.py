"""`throttle-guard advise`: what each table should be set to for good, in dollars a month.

`account` goes through one place. `first_pass` sets aside the tables that are too cheap to matter, and `history` reads
the minutes of the others. `candidates` backtests settings on them, and `verdict` chooses, with the `limits` that the
table could still meet and the `change` to make. `document` gives the answer as JSON, and `sections` in words.
"""
