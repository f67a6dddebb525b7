"""The names of Regions."""

from functools import cache

from botocore.loaders import Loader


@cache
def long_name(region: str) -> str:
    """The Region's name, such as "US East (N. Virginia)", or its code if botocore does not know the Region."""
    for partition in Loader().load_data("endpoints")["partitions"]:
        if region in partition["regions"]:
            return str(partition["regions"][region]["description"])
    return region
