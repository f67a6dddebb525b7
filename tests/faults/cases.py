"""Draws tables, loads, profiles, faults and an owner's meddling."""

from dataclasses import dataclass

from hypothesis import strategies as st

from tests import scenarios
from tests.faults.injection import KINDS

ROUGH_MINUTES = 45  # faults, meddling and most loads are over by then
RUNAWAY_MINUTES = 125  # long enough for a page to be repeated
TAGS = ("reversible", "reversible", "full", "eager", "eager", "tight", "tight", "observe", "off", None, "no-such")
TABLE_KINDS = ("maximum", "maximum", "fixed", "scaled", "scaled", "pinned", "bursts", "cold", "hot", "quota")
SCALING_TARGETS = ({}, {}, {}, {"scale_in": False}, {"scale_in": "suspended"}, {"policy": False})
SETTINGS = ("maximum", "capacity", "auto_scaling", "warm")
INDEXES = ("by-status", "by-customer", "by-date")
# Burst credit serves these. An on-demand maximum of the same capacity would not.
READ_SPIKES = {"capacity": 1500, "warm": 12_000, "traffic": [*scenarios.surge(50, 6000, 33, 34), [45, 50], [45, 0]]}
minutes = st.integers(3 * 60, 35 * 60).map(lambda seconds: seconds / 60)


@dataclass(frozen=True)
class Fault:
    kind: str
    start: float
    minutes: int
    chance: float


@dataclass(frozen=True)
class Meddling:
    minute: float
    table: str
    kind: str
    choice: int  # picks the setting, the value or the tag


@dataclass(frozen=True)
class Case:
    scenario: dict
    has_hook: bool = False
    faults: tuple[Fault, ...] = ()
    meddling: tuple[Meddling, ...] = ()
    seed: int = 0


@st.composite
def traffic(draw, low, factors=(3, 8, 25)):
    start, high = draw(st.integers(1, 8)), low * draw(st.sampled_from(factors))
    end = start + draw(st.integers(2, 18))
    points = [[0, low], [start, low], [start + draw(st.sampled_from([0, 0, 2])), high], [end, high], [end, low]]
    if draw(st.integers(0, 3)) == 3:  # it outlasts a tight budget
        return [*points[:3], [RUNAWAY_MINUTES, high], [RUNAWAY_MINUTES, 0]]
    if draw(st.booleans()):
        points += scenarios.surge(low, high, end + 11, end + 14)[1:]
    return [*points, [ROUGH_MINUTES, low], [ROUGH_MINUTES, 0]]


@st.composite
def side(draw, kind):
    units = draw(st.sampled_from([60, 200, 500]))
    load = {"traffic": draw(traffic(units // 2)), "retries": draw(st.sampled_from([0, 0, 2]))}
    scaled = load | {"capacity": units, "warm": 6000}
    target = {"min": units // 2} | draw(st.sampled_from(SCALING_TARGETS))
    return {
        "maximum": load | {"maximum": units},
        "fixed": load | {"capacity": units},
        "scaled": scaled | {"auto_scaling": target | {"max": 30 * units}},
        "pinned": scaled | {"auto_scaling": target | {"max": units}},
        "bursts": {"capacity": 100, "within_seconds": 5, "traffic": draw(traffic(2, [25]))},
        "cold": {"traffic": draw(traffic(1500, [12]))},
        "hot": {"capacity": 4000, "warm": 12_000, "hot_key_share": 0.9, "traffic": draw(traffic(300, [12]))},
        "quota": {"warm": 40_000, "traffic": draw(traffic(15_000, [3]))},
    }[kind]


@st.composite
def table(draw, name):
    kind = draw(st.sampled_from(TABLE_KINDS))
    first = draw(side(kind))
    direction, other = draw(st.permutations(["write", "read"]))
    mode = "on-demand" if kind in ("maximum", "cold", "quota") else "provisioned"
    spec = {"name": name, "mode": mode, direction: first}
    if kind in ("maximum", "fixed", "scaled", "pinned") and draw(st.booleans()):
        spec[other] = draw(side(kind))
    elif mode == "provisioned" and other == "read" and draw(st.booleans()):
        spec[other] = READ_SPIKES
    # An index has reads of its own, and takes the table's writes.
    index = {"read": first} if direction == "read" else {}
    if "write" in spec:
        index["write"] = {key: value for key, value in spec["write"].items() if key in SETTINGS}
    spec["indexes"] = [{"name": each} | index for each in INDEXES[: draw(st.sampled_from([0, 0, 1, 1, 3]))]]
    tag = draw(st.sampled_from(TAGS))
    return spec | {"tags": {"throttle-guard": tag} if tag else {}}


@st.composite
def cases(draw):
    names = [f"table-{number}" for number in range(draw(st.sampled_from([1, 1, 2, 3])))]
    tight = {"extends": "full", "switches_per_day": 4, "max_extra_usd_per_hour": draw(st.sampled_from([0.3, 1, 4]))}
    config = {
        "daily_budget_usd": draw(st.sampled_from([200, 200, 2.5])),
        "profiles": {
            "eager": {"extends": "full", "switches_per_day": 4},
            "tight": tight | {"max_extra_usd_per_day": draw(st.sampled_from([0.6, 2]))},
        },
        "tables": {names[0]: "eager"} if draw(st.integers(0, 5)) == 5 else {},
    }
    tables = [draw(table(name)) for name in names]
    aws = {
        "metric_lag_seconds": draw(st.sampled_from([120, 60, 200])),
        "update_seconds": draw(st.sampled_from([30, 5, 100])),
        "call_seconds": draw(st.sampled_from([0.02, 0.3])),
        "burst_credit_seconds": draw(st.sampled_from([0, 300])),
        "account_quota": draw(st.sampled_from([80_000, 80_000, 3000 + 2 * sum(map(_provisioned_units, tables))])),
    }
    faults = st.builds(
        Fault, st.sampled_from(list(KINDS)), st.integers(0, 25), st.integers(2, 20), st.sampled_from([0.05, 0.3, 1])
    )
    kinds = st.sampled_from(["setting", "setting", "setting", "mode", "tag", "profile", "index", "recreate"])
    meddling = st.builds(Meddling, minutes, st.sampled_from(names), kinds, st.integers(0, 999))
    return Case(
        scenario={"tables": tables, "config": config, "aws": aws},
        has_hook=draw(st.booleans()),
        faults=tuple(draw(st.lists(faults, max_size=4))),
        meddling=tuple(draw(st.lists(meddling, max_size=3))),
        seed=draw(st.integers(0, 2**16)),
    )


def _provisioned_units(spec):
    resources = [spec, *spec.get("indexes", ())]
    return sum(
        resource.get(direction, {}).get("capacity", 0) for resource in resources for direction in ("read", "write")
    )
