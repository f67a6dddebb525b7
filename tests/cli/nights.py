"""Nights on which the guard pages, one for each cause and for each thing that can stand in its way."""

import re
from dataclasses import dataclass, field

from tests import scenarios
from throttle_guard_sim.cloud.account import RefusedError, caller

LOAD_ENDS = 80
TO_TAKE_EFFECT_SECONDS = 9 * 60  # a pre-warm takes longest
WARM = 40_000


def load(units, usual=10, end=LOAD_ENDS):
    return {"traffic": scenarios.surge(usual, units, end=end)}


def capped(units, maximum=2000, name="orders", **more):
    return scenarios.on_demand(name, "mine", maximum=maximum, **{"warm": WARM} | load(units) | more)


def plain(units, **more):
    return scenarios.on_demand("orders", "mine", **load(units) | more)


def fixed(units, capacity=500, **more):
    return scenarios.provisioned("orders", "mine", capacity=capacity, **{"warm": WARM} | load(units) | more)


def scaled(units, most=500, **scaling):
    return fixed(units, auto_scaling={"min": 500, "max": most, **scaling})


def with_indexes(table, *shares):
    """Each has the table's settings."""
    settings = {key: value for key, value in table["write"].items() if key != "traffic"}
    indexes = [{"name": f"index-{n}", "write": settings | {"share": share}} for n, share in enumerate(shares)]
    return table | {"indexes": indexes}


def lowered(setting, to):
    return [{"minute": 15, "table": "orders", "setting": setting, "to": to}]


@dataclass(frozen=True)
class Night:
    table: dict
    profile: dict = field(default_factory=dict)  # on top of "reversible"
    config: dict = field(default_factory=dict)
    changes: list = field(default_factory=list)  # the owner's
    earlier_command: str = ""
    aws: dict = field(default_factory=dict)
    page: str = "need a person"  # in the subject of the first page that is answered
    approvals: int = 1  # a pre-warm goes only as far as demand is proven, so it can take two
    is_over_by: int = 240

    def simulation(self, **more):
        profiles = {"mine": {"extends": "reversible"} | self.profile}
        config = self.config | {"notify": {"pager": True}, "profiles": profiles}
        rest = {"minutes": 2000, "changes": self.changes, "aws": {"burst_credit_seconds": 0} | self.aws} | more
        return scenarios.simulation(self.table, config=config, **rest)


def next_page(simulation, words=""):
    """Run until one comes with these words in its subject."""
    earlier = len(scenarios.pages(simulation))
    while not (found := [page for page in scenarios.pages(simulation)[earlier:] if words in page.subject]):
        assert simulation.account.second < 60 * LOAD_ENDS, "no page came"
        simulation.sleep(60)
    return found[0]


def price_in(words):
    return float(re.search(r"(?:at most|That costs) \$([\d,]+\.\d\d)", words)[1].replace(",", ""))


def without_rights(simulation):
    """A guard that is deployed to observe may change nothing."""

    def deny(answer, call):
        if caller.get() == "guard" and call.operation in ("UpdateTable", "RegisterScalableTarget"):
            raise RefusedError("AccessDeniedException", f"The role is not authorized to perform {call.operation}")
        return answer(call)

    simulation.region.wire.interceptors.append(deny)
    return simulation


OBSERVE = {"remedies": []}
DAILY, SHARED = {"max_extra_usd_per_day": 8}, {"daily_budget_usd": 8}
ONLY_SWITCH = {"remedies": ["switch-mode"]}
SMALL = {"max_extra_usd_per_hour": 1}
BURSTS = fixed(80, capacity=100, within_seconds=5, **load(80, usual=2))
ENDING, ENDED = "ends at about", "has ended"

NIGHTS = {
    "hourly budget": Night(capped(12_000)),
    "hourly budget, with retries": Night(capped(7000, maximum=1000, retries=2)),
    "hourly budget, with indexes": Night(with_indexes(capped(6000), 1, 2, 0.1)),
    "hourly budget, fixed capacity": Night(fixed(9000), SMALL),
    "hourly budget, auto scaling": Night(scaled(9000), SMALL),
    "hourly budget, auto scaling with indexes": Night(with_indexes(scaled(4000), 1, 0.5), SMALL),
    "daily budget ending": Night(capped(6000), DAILY, page=ENDING),
    "daily budget ended": Night(capped(6000), DAILY, page=ENDED),
    "daily budget ended, auto scaling": Night(scaled(3000), {"max_extra_usd_per_day": 5}, page=ENDED),
    "daily budget ended, and held": Night(capped(6000), DAILY | {"when_budget_ends": "hold"}, page=ENDED),
    "shared budget ending": Night(capped(6000), config=SHARED, page=ENDING),
    "shared budget ended": Night(capped(6000), config=SHARED, page=ENDED),
    "max_raise_factor": Night(capped(2000, maximum=50)),
    "pause": Night(capped(3000), earlier_command="pause orders"),
    "pause of all": Night(capped(3000), earlier_command="pause"),
    "pause, and hourly budget": Night(capped(12_000), earlier_command="pause orders"),
    "lowered maximum": Night(capped(3000), changes=lowered("write.maximum", 2000), page="lowered"),
    "lowered capacity": Night(fixed(2000), changes=lowered("write.capacity", 500), page="lowered"),
    "observe, maximum": Night(capped(3000), OBSERVE),
    "observe, past the budget": Night(capped(12_000), OBSERVE),
    "observe, fixed capacity": Night(fixed(2000), OBSERVE),
    "observe, auto scaling's maximum": Night(scaled(2000), OBSERVE),
    "observe, auto scaling's lag": Night(scaled(8000, most=20_000), OBSERVE),
    "observe, with indexes": Night(with_indexes(fixed(2000), 1, 2), OBSERVE),
    "observe, maximum and cold partitions": Night(capped(7000, warm=4000), OBSERVE, approvals=2),
    "cold partitions": Night(plain(12_000), {"extends": "anticipating"}),
    "cold partitions, far short": Night(plain(20_000), approvals=2),
    "cold partitions, with an index": Night(with_indexes(plain(12_000), 1)),
    "capacity above warm throughput": Night(fixed(7000, warm=4000)),
    "bursts": Night(BURSTS, OBSERVE),
    "bursts, a switch past the budget": Night(BURSTS, ONLY_SWITCH | {"max_extra_usd_per_hour": 0.1}, is_over_by=300),
    "a name with a dash": Night(capped(12_000, name="-orders")),
}
HOT_KEY = Night(fixed(3000, capacity=4000, hot_key_share=0.9))
TABLE_QUOTA = Night(plain(50_000, warm=WARM))
ACCOUNT_QUOTA = Night(fixed(2000), aws={"account_quota": 600})
NO_ROOM_FOR_BURSTS = Night(BURSTS, {"switches_per_day": 4}, aws={"account_quota": 125})
SUSPENDED = Night(scaled(2000, most=9000, suspended=True))
