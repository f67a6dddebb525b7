"""Draws tables, loads, profiles, faults and an owner's meddling."""

import math
from dataclasses import dataclass

from hypothesis import strategies as st

from tests import scenarios
from tests.faults.injection import BLOCKING, KINDS
from tests.faults.loads import traffic

TAGS = (*("reversible", "eager", "tight") * 2, "anticipating", "full", "observe", "off", None, "no-such")
TABLE_KINDS = ("maximum", "maximum", "fixed", "scaled", "scaled", "pinned", "bursts", "cold", "hot", "quota")
MEDDLING_KINDS = ("setting", "setting", "setting", "mode", "tag", "profile", "index", "recreate")
SCALING_TARGETS = ({}, {}, {}, {"scale_in": False}, {"scale_in": "suspended"}, {"policy": False})
SETTINGS = ("maximum", "capacity", "auto_scaling", "warm")
INDEXES = ("by-status", "by-customer", "by-date")
SHARES = (1, 1, 1, 0.05, 0.3, 2)
BATCH_SIZES = (1, 1, 1, 4, 25)
LAGS = (
    {"metric_lag_seconds": 120},
    {"metric_lag_seconds": 60},
    {"metric_lag_seconds": 200},
    {"metric_lag_seconds": 50, "query_lag_seconds": 10},
    {"metric_lag_seconds": 50, "query_lag_seconds": 10},
)
MEASURED_MINUTE = 5  # a first minute can be queried by then, at any of those lags
# Burst credit serves these. An on-demand maximum of the same capacity would not.
READ_SPIKES = {"capacity": 1500, "warm": 12_000, "traffic": [*scenarios.surge(50, 6000, 33, 34), [45, 50], [45, 0]]}
# It holds 85% of the account's quota, which the other tables are then given on top.
BIG_SIDE = {"capacity": 34_000, "traffic": [[0, 1], [45, 1], [45, 0]]}
BIG_TABLE, BIG_TABLES_QUOTA = {"name": "big", "mode": "provisioned", "read": BIG_SIDE, "write": BIG_SIDE}, 40_000
start_minutes = st.sampled_from([0, 0, 10, 25, 40, 50, 55])  # CloudWatch has some points only every fifth minute
minutes = st.integers(3 * 60, 35 * 60).map(lambda seconds: seconds / 60)


@dataclass(frozen=True)
class Fault:
    kind: str
    start: float
    minutes: int
    chance: float
    region: str | None = None  # of the guard that it strikes; with none it strikes all


@dataclass(frozen=True)
class Absence:
    region: str
    kind: str  # its guard is "paused" or "down"
    start: float
    minutes: int

    @property
    def end(self):
        return self.start + self.minutes


@dataclass(frozen=True)
class Meddling:
    minute: float
    table: str
    kind: str
    choice: int  # picks the setting, the value or the tag
    region: str | None = None  # the first, by default


@dataclass(frozen=True)
class Case:
    scenario: dict
    has_hook: bool = False
    faults: tuple[Fault, ...] = ()
    meddling: tuple[Meddling, ...] = ()
    seed: int = 0
    absences: tuple[Absence, ...] = ()
    start_minute: int = 0  # of the clock hour; every other minute counts from then

    @property
    def replica_changes(self):
        return self.scenario.get("changes", ())

    @property
    def unreachable(self):
        """The stretches of minutes in which some Region is."""
        return [each for region in self.scenario.get("regions", {}).values() for each in region.get("unreachable", ())]

    @property
    def calm_minute(self):
        """From when every guard is at work, and every Region can be reached."""
        return max([0, *(absence.end for absence in self.absences), *(end for _, end in self.unreachable)])

    def is_meddled_with(self, table):
        return any(meddling.table == table for meddling in self.meddling)

    def is_changed_by_owner(self, table):
        """By meddling, or by a scheduled action."""
        spec = next(spec for spec in self.scenario["tables"] if spec["name"] == table)
        return self.is_meddled_with(table) or any("scheduled" in side.get("auto_scaling", ()) for side in _sides(spec))


@st.composite
def scheduled_action(draw, units):
    """It leaves the bounds of a target of `units` in order."""
    bounds = [{"min": units // 4}, {"min": units // 2}, {"min": units}, {"max": 2 * units}]
    return {"minute": draw(minutes)} | draw(st.sampled_from([*bounds, {"min": units // 2, "max": 4 * units}]))


@st.composite
def side(draw, kind, earliest, targets):
    units = draw(st.sampled_from([60, 200, 500]))
    load = {"traffic": draw(traffic(units // 2, earliest)), "retries": draw(st.sampled_from([0, 0, 2, 9]))}
    scaled = load | {"capacity": units, "warm": 6000}
    target = {"min": units // 2} | draw(st.sampled_from(targets))
    if draw(st.integers(0, 3)) == 3:
        target["scheduled"] = draw(st.lists(scheduled_action(units), min_size=1, max_size=2))
    return {
        "maximum": load | {"maximum": units},
        "fixed": load | {"capacity": units},
        "scaled": scaled | {"auto_scaling": target | {"max": 30 * units}},
        "pinned": scaled | {"auto_scaling": target | {"max": units}},
        "bursts": {"capacity": 100, "within_seconds": 5, "traffic": draw(traffic(2, earliest, [25]))},
        "cold": {"traffic": draw(traffic(1500, earliest, [12]))},
        "hot": {"capacity": 4000, "warm": 12_000, "hot_key_share": 0.9, "traffic": draw(traffic(300, earliest, [12]))},
        "quota": {"warm": 40_000, "traffic": draw(traffic(15_000, earliest, [3]))},
    }[kind]


@st.composite
def table(draw, name, kinds=TABLE_KINDS, targets=SCALING_TARGETS):
    kind = draw(st.sampled_from(kinds))
    shares = {index: draw(st.sampled_from(SHARES)) for index in INDEXES[: draw(st.sampled_from([0, 0, 1, 1, 3]))]}
    # Only metrics show a share, and a simulated table starts without any.
    earliest = 1 if all(share == 1 for share in shares.values()) else MEASURED_MINUTE
    first = draw(side(kind, earliest, targets))
    direction, other = draw(st.permutations(["write", "read"]))
    mode = "on-demand" if kind in ("maximum", "cold", "quota") else "provisioned"
    spec = {"name": name, "mode": mode, direction: first}
    if kind in ("maximum", "fixed", "scaled", "pinned") and draw(st.booleans()):
        spec[other] = draw(side(kind, earliest, targets))
    elif mode == "provisioned" and other == "read" and draw(st.booleans()):
        spec[other] = READ_SPIKES
    # An index has reads of its own, and takes the table's writes.
    spec["indexes"] = [{"name": index} | ({"read": first} if direction == "read" else {}) for index in shares]
    if "write" in spec:
        spec["write"] = spec["write"] | {"batch_size": draw(st.sampled_from(BATCH_SIZES))}
        settings = {key: value for key, value in spec["write"].items() if key in SETTINGS}
        for index, share in zip(spec["indexes"], shares.values(), strict=True):
            # A narrow index is sized for its share, has half as much again, or has the table's settings.
            factor = draw(st.sampled_from([share, 1.5 * share, 1])) if share < 1 else share
            index["write"] = _scaled(settings, factor) | {"share": share}
    tag = draw(st.sampled_from(TAGS))
    return spec | {"tags": {"throttle-guard": tag} if tag else {}}


def _scaled(settings, factor):
    """The settings with each capacity, maximum and bound times `factor`."""
    scaled = dict(settings)
    for key, value in settings.items():
        if key in ("capacity", "maximum", "min", "max"):
            scaled[key] = math.ceil(value * factor)
        elif key == "auto_scaling":
            scaled[key] = _scaled(value, factor)
        elif key == "scheduled":
            scaled[key] = [_scaled(action, factor) for action in value]
    return scaled


@st.composite
def known_peak(draw, spec, start_minute):
    """The load may fall short of it, or pass it. It begins late enough for the indexes' shares to be measured first."""
    hour, minute = divmod(start_minute + draw(st.integers(25, 40)), 60)
    start = {"date": "2027-01-04", "time": f"{hour}:{minute:02}", "timezone": "UTC"}
    factor = draw(st.sampled_from([3, 8, 25]))
    units = {f"{each}s": factor * spec[each]["traffic"][0][1] for each in ("read", "write") if each in spec}
    size = draw(st.sampled_from([units, units, units, {"factor": factor}]))
    return {"table": spec["name"], **start, "minutes": draw(st.sampled_from([10, 30, 80])), **size}


@st.composite
def configs(draw, tables, start_minute):
    # A known peak is a reason to buy capacity, so it would hide what is bought for a hot key.
    cool = [spec for spec in tables if not any("hot_key_share" in side for side in _sides(spec))]
    tight = {"extends": "full", "switches_per_day": 4, "max_extra_usd_per_hour": draw(st.sampled_from([0.3, 1, 4]))}
    return {
        "daily_budget_usd": draw(st.sampled_from([200, 200, 2.5])),
        "profiles": {
            "eager": {"extends": "full", "switches_per_day": 4},
            "tight": tight | {"max_extra_usd_per_day": draw(st.sampled_from([0.6, 2]))},
        },
        "tables": {tables[0]["name"]: "eager"} if draw(st.integers(0, 5)) == 5 else {},
        "peaks": [draw(known_peak(spec, start_minute)) for spec in cool if draw(st.integers(0, 3)) == 3],
    }


@st.composite
def assumptions(draw, tables):
    return draw(st.sampled_from(LAGS)) | {
        "partial_minutes": draw(st.booleans()),
        "update_seconds": draw(st.sampled_from([30, 5, 100])),
        "call_seconds": draw(st.sampled_from([0.02, 0.3])),
        "burst_credit_seconds": draw(st.sampled_from([0, 300])),
        "account_quota": draw(st.sampled_from([80_000, 80_000, 3000 + 2 * sum(map(_provisioned_units, tables))])),
    }


def faults():
    return st.builds(
        Fault, st.sampled_from(list(KINDS)), st.integers(0, 25), st.integers(2, 20), st.sampled_from([0.05, 0.3, 1])
    )


def meddling(names, kinds=MEDDLING_KINDS):
    return st.builds(Meddling, minutes, st.sampled_from(names), st.sampled_from(kinds), st.integers(0, 999))


@st.composite
def cases(draw):
    names = [f"table-{number}" for number in range(draw(st.sampled_from([1, 1, 2, 3])))]
    tables, start_minute = [draw(table(name)) for name in names], draw(start_minutes)
    config, aws = draw(configs(tables, start_minute)), draw(assumptions(tables))
    if draw(st.integers(0, 7)) == 7:
        aws["account_quota"] = BIG_TABLES_QUOTA + sum(map(_provisioned_units, tables))
        tables.append(BIG_TABLE)
    some_faults, some_meddling = draw(st.lists(faults(), max_size=4)), draw(st.lists(meddling(names), max_size=3))
    if draw(st.integers(0, 3)) == 3:  # throttling and daily spend are judged only in such runs
        some_faults, some_meddling = [fault for fault in some_faults if fault.kind not in BLOCKING], []
    return Case(
        scenario={"tables": tables, "config": config, "aws": aws},
        has_hook=draw(st.booleans()),
        faults=tuple(some_faults),
        meddling=tuple(some_meddling),
        seed=draw(st.integers(0, 2**16)),
        start_minute=start_minute,
    )


def _sides(spec):
    resources = [spec, *spec.get("indexes", ())]
    return [resource.get(direction, {}) for resource in resources for direction in ("read", "write")]


def _provisioned_units(spec):
    return sum(side.get("capacity", 0) for side in _sides(spec))
