"""Advice as JSON. A figure that is unknown is null."""

from collections import Counter
from collections.abc import Sequence

from throttle_guard.aws.metrics import USD_PER_METRIC
from throttle_guard_cli.advise.model import AccountAdvice, Advice, Candidate, Difference, Failover, Headroom, Needs
from throttle_guard_cli.declarations import TITLES
from throttle_guard_cli.output import Json, change_json, iso, side_json


def document(account: AccountAdvice) -> Json:
    return {
        "since": iso(account.since),
        "until": iso(account.until),
        "tables": list(map(_table, account.tables)),
        "totals": totals(account.tables, account.metrics_read),
        "notes": list(account.notes),
    }


def totals(tables: Sequence[Advice], metrics_read: int) -> Json:
    """The sums over `tables`. A table with no verdict counts at today's cost."""
    today_usd = sum(each.today.usd for each in tables if each.today)
    saving_usd = sum(each.saving_usd for each in tables)
    return {
        "tables": len(tables),
        "verdicts": dict(Counter(each.verdict for each in tables)),
        "today_usd_per_month": _usd(today_usd),
        "on_demand_usd_per_month": _usd(sum(each.on_demand_usd or 0 for each in tables)),
        "advised_usd_per_month": _usd(today_usd - saving_usd),
        "saving_usd_per_month": _usd(saving_usd),
        "metrics_read": metrics_read,
        "query_cost_usd": metrics_read * USD_PER_METRIC,
    }


def changes_json(difference: Difference) -> list[Json]:
    targets = [
        {"index": side.index, "setting": f"{side.direction}.target", "from": old, "to": new}
        for side, old, new in difference.targets
    ]
    return [*map(change_json, difference.changes), *targets]


def _table(advice: Advice) -> Json:
    today, advised = advice.today, advice.advised
    return {
        "table": advice.table,
        "verdict": advice.verdict,
        "mode": advice.mode,
        "regions": list(advice.regions),
        "days": advice.days,
        "rough": advice.is_rough,
        "today_usd_per_month": _usd(today.usd) if today else None,
        "on_demand_usd_per_month": None if advice.on_demand_usd is None else _usd(advice.on_demand_usd),
        "advised_usd_per_month": _usd(advised.usd) if advised else None,
        "saving_usd_per_month": _usd(advice.saving_usd),
        "today_throttled_share": today.throttled_share if today else None,
        "advised_throttled_share": advice.advised_throttled_share,
        "recorded_throttled_share": advice.recorded_throttled_share,
        "needs": _needs(advice.needs) if advice.needs else None,
        "changes": changes_json(advice.difference),
        "code": {dialect: advice.difference.code.get(dialect, "") for dialect in TITLES},
        "commands": list(advice.difference.commands),
        "higher_maximums": list(map(change_json, advice.higher_maximums)),
        "headroom": list(map(_headroom, advice.headroom)),
        "failover": list(map(_failover, advice.failovers)),
        "candidates": [_candidate(advice, each) for each in advice.candidates],
        "notes": list(advice.notes),
    }


def _needs(needs: Needs) -> Json:
    return {"profile": needs.profile, "hook": needs.has_hook, **needs.budgets}


def _candidate(advice: Advice, candidate: Candidate) -> Json:
    mode, scalings = candidate.settings
    return {
        "mode": mode or advice.mode,
        "today": mode is None,
        "scaling": [side_json(side) | {"target": target, "min": least} for side, (target, least) in scalings.items()],
        "with": candidate.protection.name.lower(),
        "usd_per_month": _usd(candidate.usd),
        "throttled_share": candidate.throttled_share,
        "holds": candidate.holds,
        "advised": candidate == advice.advised,
    }


def _headroom(headroom: Headroom) -> Json:
    low, high = map(round, headroom.jump) if headroom.jump else (None, None)
    return side_json(headroom.side) | {
        "limit": headroom.limit,
        "limit_units": headroom.limit_units,
        "jump_from_units": low,
        "jump_to_units": high,
        "warm_units": headroom.warm_units,
        "warm_usd": _usd(headroom.warm_usd),
        "commands": list(headroom.commands),
    }


def _failover(failover: Failover) -> Json:
    return {
        "region": failover.region,
        "index": failover.side.index,
        "needed_units": round(failover.needed_units),
        "limit": failover.limit,
        "limit_units": failover.limit_units,
        "can_carry": failover.can_carry,
    }


def _usd(amount: float) -> float:
    return round(amount, 2)
