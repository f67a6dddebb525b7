"""DynamoDB's throughput quotas, for each table and for the account. A request for more takes a day or two.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/ServiceQuotas.html
"""

import math
from collections.abc import Hashable

from throttle_guard.core import tuning
from throttle_guard.core.model.change import Cause, Change, Motive
from throttle_guard.core.model.table import Setting, SettingKind, Side, Table
from throttle_guard.core.settings.rules import Api, SettingRules

ROUND_UNITS = 1000


class _Quota(SettingRules):
    api = Api.REQUEST_QUOTA_INCREASE
    is_free = True
    is_reversible = False
    is_complete_when_accepted = True

    def call_key(self, change: Change, *, is_failing: bool) -> Hashable:
        return change.setting


class TableQuota(_Quota):
    kind = SettingKind.TABLE_QUOTA
    label = "per-table {} quota"


class AccountQuota(_Quota):
    kind = SettingKind.ACCOUNT_QUOTA
    label = "account {} quota"


def increase_for(table: Table, side: Side, units: float, cause: Cause | None, motive: Motive) -> Change:
    """The request that lets `side` serve `units` a second."""
    throughput = table.sides[side]
    if cause == Cause.ACCOUNT_QUOTA:
        kind, present = SettingKind.ACCOUNT_QUOTA, throughput.account_quota
        needed = present + units
    else:
        kind, present = SettingKind.TABLE_QUOTA, throughput.quota
        needed = max(present, units)
    wanted = min(tuning.CAPACITY_HEADROOM * needed, tuning.MOST_QUOTA_FACTOR * present)
    rounded = math.ceil(wanted / ROUND_UNITS) * ROUND_UNITS
    return Change(setting=Setting(kind, None, side.direction), old=present, new=rounded, motive=motive)
