"""The account's quotas and provisioned total, which change slowly and are dear to read."""

from throttle_guard.aws import metrics, tables
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError, Fault
from throttle_guard.core.fleet import Account
from throttle_guard.core.table import MINUTE, Direction, Table

QUOTAS_SECONDS = 15 * MINUTE  # DescribeLimits may be throttled above one call a minute
TOTAL_SECONDS = MINUTE
RECOUNT_SHARE = 0.4  # above this share of the quota, a metric that is minutes old is not good enough
MOST_TABLES_COUNTED = 200


class AccountReader:
    def __init__(self, aws: Clients) -> None:
        self._aws = aws
        self._quotas: tables.Quotas = dict.fromkeys(Direction, tables.Quota())
        self._quotas_until = self._total_until = 0.0
        self._measured: Account | None = None
        self._counted: list[Table] | None = None

    def quotas(self, now: float) -> tables.Quotas:
        """If they cannot be read just now, the last known values serve, or AWS's defaults."""
        if now >= self._quotas_until:
            try:
                self._quotas, self._quotas_until = tables.quotas(self._aws), now + QUOTAS_SECONDS
            except AwsError as error:
                if error.fault == Fault.DENIED:
                    raise
                self._quotas_until = now + MINUTE
        return self._quotas

    def total(self, now: float, for_table: str) -> Account | None:
        """None if it cannot be told, in which case no capacity is added."""
        if now >= self._total_until:
            try:
                self._read_total(now)
            except AwsError:
                return None
        if self._counted is None:
            return self._measured
        others = [table for table in self._counted if table.name != for_table]
        units = {way: sum(table.committed_units(way) for table in others) for way in Direction}
        return Account(units, self._total_until - TOTAL_SECONDS, without=for_table)

    def _read_total(self, now: float) -> None:
        quotas, self._measured, self._counted = self.quotas(now), None, None
        shares, measured_at = metrics.account_utilisation(self._aws, now) or ({}, 0)
        if shares:
            self._measured = Account({way: shares[way] * quotas[way].account_units for way in shares}, measured_at)
        if not shares or max(shares.values()) > RECOUNT_SHARE:
            names = tables.names(self._aws, MOST_TABLES_COUNTED + 1)
            if len(names) <= MOST_TABLES_COUNTED:
                self._counted = [tables.describe(self._aws, name, quotas) for name in names]
        self._total_until = now + TOTAL_SECONDS
