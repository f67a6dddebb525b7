"""Plays loads against simulated AWS on a virtual clock. The guard's real handlers run in it, on real boto3 calls."""
