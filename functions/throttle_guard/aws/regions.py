"""The names of Regions."""

from functools import cache

from botocore.loaders import Loader


@cache
def long_name(region: str) -> str:
    """Such as "US East (N. Virginia)". A Region that is newer than botocore keeps its code."""
    for partition in Loader().load_data("endpoints")["partitions"]:
        if region in partition["regions"]:
            return str(partition["regions"][region]["description"])
    return region
