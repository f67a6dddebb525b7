"""Lambda entry points."""

import gc

# A cold start creates many objects and frees few, so collecting after every 2,000, as Python does, only delays it.
gc.set_threshold(50_000)
