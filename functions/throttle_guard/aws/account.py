"""The account's quotas, provisioned total and legacy global tables, which change slowly."""

import math
from contextlib import suppress
from dataclasses import replace

from throttle_guard.aws import metrics, replicas, tables
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.account import ProvisionedTotal
from throttle_guard.core.model.change import Fault
from throttle_guard.core.model.table import Direction, Replica, Replication, Table

QUOTAS_SECONDS = 15 * MINUTE  # DescribeLimits may be throttled above one call a minute
TOTAL_SECONDS = MINUTE
MOST_TABLES_COUNTED = 200


class AccountReader:
    """Caches what it reads in the Lambda execution environment, and reads each value again once it is stale."""

    def __init__(self, aws: Clients) -> None:
        self._aws = aws
        self.known_quotas: tables.Quotas = {}
        self._quotas_until = self._estimated_at = self._counted_at = 0.0
        self._estimate: ProvisionedTotal | None = None
        self._counted: list[Table] | None = None
        self._legacy: dict[str, tuple[tuple[Replica, ...], float]] = {}  # by table ID, with when to ask again

    def table(self, name: str, now: float) -> Table:
        """Describe the table, with its legacy replicas and without its auto scaling."""
        return self.with_legacy_replicas(tables.describe(self._aws, name, self.quotas(now)), now)

    def with_legacy_replicas(self, table: Table, now: float = 0) -> Table:
        if not table.exists or table.is_global:
            return table
        others, ask_at = self._legacy.get(table.id, ((), 0))
        if now >= ask_at:
            try:  # no legacy global table can be made any more, so a regional table is asked about once
                others = replicas.legacy_of(self._aws, table)
                ask_at = now + QUOTAS_SECONDS if others else math.inf
            except AwsError:  # legacy tables are rare, so a failure here must not hold up every other table
                ask_at = now + MINUTE
            self._legacy[table.id] = others, ask_at
        return replace(table, replicas=others, replication=Replication.LEGACY) if others else table

    def quotas(self, now: float) -> tables.Quotas:
        """The account's quotas. If they cannot be read just now, returns the last known ones, or AWS's defaults."""
        if now >= self._quotas_until:
            try:
                self.known_quotas, self._quotas_until = tables.quotas(self._aws.once), now + QUOTAS_SECONDS
            except AwsError as error:
                if error.fault == Fault.DENIED:
                    raise
                self._quotas_until = now + MINUTE
        return self.known_quotas or tables.DEFAULT_QUOTAS

    def estimate(self, now: float) -> ProvisionedTotal | None:
        """Estimate the account's provisioned capacity from a metric that is minutes old. None if it is unreadable."""
        if now >= self._estimated_at + TOTAL_SECONDS:
            self._estimate = None
            with suppress(AwsError):
                if found := metrics.account_utilisation(self._aws, now):
                    shares, measured_at = found
                    units = {
                        direction: shares[direction] * quota.account_units
                        for direction, quota in self.quotas(now).items()
                    }
                    self._estimate = ProvisionedTotal(units, measured_at)
                self._estimated_at = now
        return self._estimate if self.known_quotas else None

    def count(self, now: float, without: str) -> ProvisionedTotal | None:
        """Add up the capacity of every table except `without`. None if there are too many, or they cannot be read."""
        if now >= self._counted_at + TOTAL_SECONDS:
            self._counted = None
            with suppress(AwsError):
                names = tables.names(self._aws, MOST_TABLES_COUNTED + 1)
                if len(names) <= MOST_TABLES_COUNTED:
                    self._counted = [tables.describe(self._aws, name, self.quotas(now)) for name in names]
                self._counted_at = now
        if self._counted is None or not self.known_quotas:  # a total is no use while the quota is only AWS's default
            return None
        others = [table for table in self._counted if table.name != without]
        units = {direction: sum(table.committed_units(direction) for table in others) for direction in Direction}
        return ProvisionedTotal(units, self._counted_at, without)
