"""`throttle-guard report`: what happened in a span of time, to all tables or to one.

`run` has `reading` fill a `model.PlaceReport` from each place's ledger, with the permanent changes from `fixes`.
`document` gives them as JSON, and `sections` in words, to which `charts` adds CloudWatch's metrics.
"""
