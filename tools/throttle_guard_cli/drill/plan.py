"""What the drill throttles, and how its tables opt in."""

import secrets
from dataclasses import dataclass

from throttle_guard.core.config import OBSERVE, OFF, Config, Profile, RemedyName
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.table import Direction, Mode, Side
from throttle_guard.core.remedies import RAISES, for_cause
from throttle_guard.names import ALARM_QUERIES

PREFIX = "throttle-guard-drill"
INDEX = "drill-index"
PROBE = "probe"
# Units a second. This demand spends 300 seconds of burst credit in 100, then has 90 requests a minute throttled, which
# is more than a blip. Twice the demand, which the guard will ask for, is within the default max_raise_factor.
LIMIT_UNITS = 5
DEMAND_UNITS = 20
MOST_DEMAND_UNITS = 8 * DEMAND_UNITS  # what the load rises to while nothing is throttled
AMPLE_UNITS = 10 * DEMAND_UNITS  # for the sides that are not on trial
ALLOWANCE_UNITS = MOST_DEMAND_UNITS * 10 * MINUTE  # a trial's load stops once it has been served this much in all
# The capacity of the table that the measurements are taken on. Its writes are raised once.
PROBE_READ_UNITS = 1
PROBE_WRITE_UNITS = 10
PROBE_RAISED_UNITS = 20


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
    probe_table: str  # never throttled, so that its metrics are easy to read
    tag: str | None
    profile: Profile

    @property
    def names(self) -> list[str]:
        return [*self.tables.values(), self.probe_table]

    @property
    def trials(self) -> list[Trial]:
        """A trial for each grouped alarm. A table's two trials differ in direction, so neither hides the other."""
        on_demand, provisioned = self.tables[Mode.ON_DEMAND], self.tables[Mode.PROVISIONED]
        return [
            Trial(on_demand, Side(None, Direction.WRITE), Cause.ON_DEMAND_MAXIMUM),
            Trial(on_demand, Side(INDEX, Direction.READ), Cause.ON_DEMAND_MAXIMUM),
            Trial(provisioned, Side(INDEX, Direction.WRITE), Cause.PROVISIONED_CAPACITY),
            Trial(provisioned, Side(None, Direction.READ), Cause.AUTO_SCALING_MAXIMUM),
        ]


def choose(config: Config) -> Plan:
    """The table names and tag that test the most. Ties go to the mildest profile, and then to the drill's own name."""
    stem = f"{PREFIX}-{secrets.token_hex(4)}-{{}}"
    # Each candidate is a pattern for the tables' names, and the tag to give them.
    candidates: list[tuple[str, str | None]] = [(stem, tag) for tag in (None, *config.tag_profiles, OBSERVE.name)]
    candidates += [(glob.replace("?", "x").replace("*", stem, 1).replace("*", ""), None) for glob in config.tables]
    plans = []
    for pattern, tag in candidates:
        tables = {mode: pattern.format(mode) for mode in Mode}
        profile, *others = {config.profile_for(name, tag)[0] for name in tables.values()}
        if stem in pattern and not others and max(map(len, tables.values())) <= 255:
            plans.append(Plan(tables, pattern.format(PROBE), tag, profile))

    def merit(plan: Plan) -> tuple[bool, int, int, bool]:
        remedies = plan.profile.remedies
        return plan.profile != OFF, len(remedies.intersection(RAISES)), -len(remedies), not plan.profile.anticipate

    return max(
        plans, key=merit, default=Plan({mode: stem.format(mode) for mode in Mode}, stem.format(PROBE), None, OFF)
    )
