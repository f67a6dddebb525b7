"""`throttle-guard advise`: what each table should be set to for good, in dollars a month.

`account` goes through one place. `first_pass` sets aside the tables that are too cheap to matter, and `history` reads
the minutes of the others. `candidates` backtests settings on them, with what the guard has `foreseen`. `verdict`
chooses, and adds the `change` to make and the `limits` ahead. `document` gives that as JSON, and `sections` in words.
"""
