"""Draws a global table, the guards of its Regions, and what befalls them. The rest is drawn as for any table."""

from dataclasses import replace

from hypothesis import strategies as st

from tests.faults.cases import (
    SCALING_TARGETS,
    TAGS,
    Absence,
    Case,
    assumptions,
    configs,
    faults,
    meddling,
    start_minutes,
    table,
)
from tests.faults.loads import RUNAWAY_MINUTES
from tests.scenarios import with_tag_profiles

FIRST, SECOND, THIRD = "us-east-1", "eu-west-1", "ap-south-1"
NAME = "orders"
# What is only reported on a global table is drawn seldom, so that most runs have a raise.
TABLE_KINDS = (*("maximum", "maximum", "scaled", "pinned") * 10, "fixed", "bursts", "cold", "hot", "quota")
TARGETS = (*[{}] * 20, *SCALING_TARGETS)
HOMES = (*(FIRST, FIRST, FIRST, SECOND, "each") * 5, None)
GLOBAL_KINDS = (*["same-account"] * 40, "strong", "multi-account", "legacy")
OPTED_IN_TAGS = ("reversible", "eager", "tight", "full")
MEDDLING_KINDS = ("setting", "setting", "setting", "mode", "tag", "profile", "index")


def one_in(count):
    return st.sampled_from([False] * (count - 1) + [True])


@st.composite
def sides_in_a_peer(draw, spec, may_differ):
    """Each direction's load is in one Region or both. Returns the table, and the peer's keys."""
    spec, peer = dict(spec), {}
    for direction in [direction for direction in ("read", "write") if direction in spec]:
        side, where = spec[direction], draw(st.sampled_from(["first", "first", "peer", "both"]))
        # With half as much again, the usual load still fits, and so nothing is raised before shares can be measured.
        share = {"first": 0, "peer": 1, "both": 0.5}[where]
        peer[direction] = {"traffic": [[minute, share * rate] for minute, rate in side["traffic"]]}
        if where == "peer":
            spec[direction] = side | {"traffic": []}
        factor = draw(st.sampled_from([1, 1, 1, 0.5, 3]))
        if "auto_scaling" in side and (may_differ or direction == "read"):
            bounds = side["auto_scaling"]
            most = max(side["capacity"], int(factor * bounds["max"]))
            peer[direction] |= {"auto_scaling": bounds | {"max": most}}
        elif direction == "read" and draw(st.booleans()):
            peer[direction] |= {key: int(factor * side[key]) for key in ("maximum", "capacity") if key in side}
    return spec, peer


@st.composite
def replica_changes(draw):
    """Returns the table's replicas at the start, and what the owner then adds or removes."""
    replicas, setting, to, called_in = draw(
        st.sampled_from(
            [
                *[([SECOND], None, None, None)] * 6,
                ([SECOND, THIRD], None, None, None),
                *[([SECOND], "add-replica", THIRD, FIRST)] * 2,
                ([], "add-replica", SECOND, FIRST),
                ([SECOND], "remove-replica", SECOND, FIRST),
                ([SECOND, THIRD], "remove-replica", FIRST, SECOND),
            ]
        )
    )
    change = {"minute": draw(st.integers(6, 30)), "table": NAME, "region": called_in, "setting": setting, "to": to}
    return replicas, [change] if setting else []


@st.composite
def global_cases(draw):
    spec = draw(table(NAME, TABLE_KINDS, TARGETS)) | {"tags": {"throttle-guard": draw(st.sampled_from(OPTED_IN_TAGS))}}
    aws = draw(assumptions([spec])) | {
        "replication_throttle_events": draw(st.booleans()),
        "write_bounds_replicate": draw(one_in(4)),
        "write_maximum_resets_reads": draw(st.booleans()),
    }
    start_minute = draw(start_minutes)
    config = with_tag_profiles(draw(configs([spec], start_minute)))
    spec, peer = draw(sides_in_a_peer(spec, may_differ=not aws["write_bounds_replicate"]))
    if draw(one_in(5)):
        peer["tags"] = {"throttle-guard": tag} if (tag := draw(st.sampled_from(TAGS))) else {}
    replicas, changes = draw(replica_changes())
    spec |= {"replicas": replicas, "regions": {SECOND: peer}}
    if not changes:
        spec["global_table"] = draw(st.sampled_from(GLOBAL_KINDS))

    names = list(dict.fromkeys([FIRST, *replicas, *(change["to"] for change in changes)]))
    home = draw(st.sampled_from(HOMES))
    regions = {name: {} for name in names}
    guarded = [FIRST, *(name for name in names[1:] if not draw(one_in(4)))]
    for name in guarded:
        regions[name]["config"] = config | {"global_tables": {"home_region": name if home == "each" else home}}
    if draw(one_in(6)):
        regions[SECOND]["table_quota"] = 5000
    if draw(one_in(4)):
        start = draw(st.integers(2, 25))
        regions[draw(st.sampled_from(names))]["unreachable"] = [[start, start + draw(st.sampled_from([3, 18, 60]))]]

    lengths = st.sampled_from([5, 30, RUNAWAY_MINUTES])
    absences = st.builds(
        Absence, st.sampled_from(guarded), st.sampled_from(["paused", "down"]), st.integers(0, 25), lengths
    )
    # Throttling and spend are judged only without these, so many runs have none.
    some_faults = st.just([]) | st.lists(faults(), min_size=1, max_size=3)
    some_meddling = st.lists(meddling([NAME], MEDDLING_KINDS), max_size=2 if draw(one_in(3)) else 0)
    return Case(
        scenario={"tables": [spec], "config": config, "aws": aws, "regions": regions, "changes": changes},
        has_hook=draw(st.booleans()),
        faults=tuple(replace(each, region=draw(st.sampled_from([None, *guarded]))) for each in draw(some_faults)),
        meddling=tuple(replace(each, region=draw(st.sampled_from(names))) for each in draw(some_meddling)),
        absences=(draw(absences),) if draw(one_in(3)) else (),
        seed=draw(st.integers(0, 2**16)),
        start_minute=start_minute,
    )
