"""What the drill throttles, and how its tables opt in."""

import secrets
from dataclasses import dataclass

from throttle_guard.core.config import OBSERVE, OFF, Config, Profile, RemedyName
from throttle_guard.core.cost.pricing import unit_hour_usd
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.table import Direction, Mode, Side, Table
from throttle_guard.core.names import ALARM_QUERIES
from throttle_guard.core.remedies import RAISES, for_cause

PREFIX = "throttle-guard-drill"
INDEX = "drill-index"
# Units a second. This demand spends 300 seconds of burst credit in 100, then has 90 requests a minute throttled, which
# is more than a blip. Twice the demand, which the guard will ask for, is within the default max_raise_factor.
LIMIT_UNITS = 5
DEMAND_UNITS = 20
AMPLE_UNITS = 2 * DEMAND_UNITS


@dataclass(frozen=True)
class Trial:
    """One limit to run into."""

    table: str
    side: Side
    cause: Cause

    def __str__(self) -> str:
        return f"{self._resource} {self.side.direction}s ({self.cause})"

    @property
    def _resource(self) -> str:
        return "index" if self.side.index else "table"

    @property
    def alarm(self) -> str:
        return next(name for name in ALARM_QUERIES if name.endswith(f"{self._resource}-{self.side.direction}s"))

    @property
    def remedy(self) -> RemedyName:
        [remedy] = for_cause(self.cause)
        return remedy


@dataclass(frozen=True)
class Plan:
    tables: dict[Mode, str]
    tag: str | None
    profile: Profile

    @property
    def trials(self) -> list[Trial]:
        """One for each grouped alarm. A table's two go in different directions, so neither hides the other."""
        on_demand, provisioned = self.tables[Mode.ON_DEMAND], self.tables[Mode.PROVISIONED]
        return [
            Trial(on_demand, Side(None, Direction.WRITE), Cause.ON_DEMAND_MAXIMUM),
            Trial(on_demand, Side(INDEX, Direction.READ), Cause.ON_DEMAND_MAXIMUM),
            Trial(provisioned, Side(INDEX, Direction.WRITE), Cause.PROVISIONED_CAPACITY),
            Trial(provisioned, Side(None, Direction.READ), Cause.AUTO_SCALING_MAXIMUM),
        ]


def choose(config: Config) -> Plan:
    """The names and tag that prove the most. Between equals, the mildest profile, and then the drill's own name."""
    stem = f"{PREFIX}-{secrets.token_hex(4)}-{{}}"
    # Each candidate is a pattern for the tables' names, and the tag to give them.
    candidates: list[tuple[str, str | None]] = [(stem, tag) for tag in (None, *config.tag_profiles, OBSERVE.name)]
    candidates += [(glob.replace("?", "x").replace("*", stem, 1).replace("*", ""), None) for glob in config.tables]
    plans = []
    for pattern, tag in candidates:
        tables = {mode: pattern.format(mode) for mode in Mode}
        profile, *others = {config.profile_for(name, tag)[0] for name in tables.values()}
        if stem in pattern and not others and max(map(len, tables.values())) <= 255:
            plans.append(Plan(tables, tag, profile))

    def merit(plan: Plan) -> tuple[bool, int, int, bool]:
        remedies = plan.profile.remedies
        return plan.profile != OFF, len(remedies.intersection(RAISES)), -len(remedies), not plan.profile.anticipate

    return max(plans, key=merit, default=Plan({mode: stem.format(mode) for mode in Mode}, None, OFF))


def most_usd(config: Config) -> float:
    """Both tables and both indexes, used to the full for an hour. That leaves room for CloudWatch's few cents."""
    prices = (unit_hour_usd(config.prices, Table(""), direction, mode) for direction in Direction for mode in Mode)
    return 2 * AMPLE_UNITS * sum(prices)
