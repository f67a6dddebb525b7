"""`throttle-guard advise`: what each table should be set to for good, in dollars a month.

`account` covers one account and Region. `first_pass` sets aside the tables that are too cheap to matter, and `history`
reads the other tables' load by the minute. `candidates` backtests settings on that load, with the capacity that the
guard would have had ready, from `foreseen`. `verdict` chooses a candidate, and adds the `change` to make and the
`limits` ahead. `document` gives the advice as JSON, and `sections` gives it in words.
"""
