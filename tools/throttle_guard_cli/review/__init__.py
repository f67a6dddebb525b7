"""`throttle-guard report`: what happened in a span of time, to an account's tables or to one.

`reading` fills a `model.Review` from the ledger, with the permanent changes that `fixes` works out. `document` gives it
as JSON, and `sections` in words, to which `charts` adds CloudWatch's metrics. `report` then shows those.
"""
