"""Where a table would begin to throttle, which `scan` and `advise` both report."""

from throttle_guard.core.model.table import SettingKind, Side, Table


def first_limit(table: Table, side: Side) -> tuple[SettingKind, int]:
    """The setting that a slowly growing load would meet first, and the rate at which it would."""
    throughput = table.sides[side]
    if table.on_demand:
        kind = SettingKind.ON_DEMAND_MAX if throughput.maximum else SettingKind.TABLE_QUOTA
    else:
        kind = SettingKind.SCALING_MAX if throughput.scales_out else SettingKind.CAPACITY
    limits = {kind: table.ceiling(side)}
    if table.on_demand and throughput.warm:  # provisioned capacity warms its own partitions
        limits[SettingKind.WARM] = table.partition_limit(side)
    limits.setdefault(SettingKind.TABLE_QUOTA, throughput.quota)
    return min(limits.items(), key=lambda limit: limit[1])
