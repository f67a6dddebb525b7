"""The end of every message about a table: where things stand, what it costs, and what comes next."""

from throttle_guard.core import budget, price, text, way_back
from throttle_guard.core.changes import Plan
from throttle_guard.core.scaled_capacity import is_scaled_capacity
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import MODE, Knob
from throttle_guard.messages import advice

Footer = list[tuple[str, str]]  # each line's label and text


def of(s: Situation, decided: Plan) -> Footer:
    if not s.record.outbox:
        return []
    held, exposure = way_back.restorable(s), budget.exposure(s)
    lines = [("In place", f"{text.outstanding(held)}.")] if held else []
    if exposure.usd_per_hour or exposure.spent_usd:
        allowed = text.usd(s.profile.max_extra_usd_per_day + exposure.extended_usd)
        rate = f"Up to {text.usd(exposure.usd_per_hour)} an hour extra. " * bool(exposure.usd_per_hour)
        spent = f"At most {text.usd(exposure.spent_usd)} of {allowed} spent in 24 hours."
        left_usd = max(0, s.fleet.left_usd(s.config.daily_budget_usd))
        is_tighter = left_usd < s.profile.max_extra_usd_per_day - exposure.spent_usd
        lines.append(("Cost", rate + spent + f" All tables together have {text.usd(left_usd)} left." * is_tighter))
    lines.append(("Next", _next(s, decided)))
    diagnosed = {notice.incident for notice in s.record.outbox if notice.event in ("throttled", "rediagnosed", "stuck")}
    lasting = {
        advice.for_good(s, incident): incident.side for incident in s.record.incidents if incident.id in diagnosed
    }
    lines += [("For good" if len(lasting) == 1 else f"For good ({side})", line) for line, side in lasting.items()]
    if held:
        lines += [
            ("Undo now", f"throttle-guard restore {s.table.name}"),
            ("Keep", f"throttle-guard keep {s.table.name}"),
        ]
    return lines


def _next(s: Situation, decided: Plan) -> str:
    held = [hold for hold in way_back.restorable(s) if hold.setting.knob != Knob.INSIGHTS]
    if s.record.paused or s.fleet.paused:
        return "The guard is paused, and changes nothing until `throttle-guard resume`."
    if any(refusal.code.startswith("left") for refusal in decided.refusals):
        return "What cannot go back stays until that changes, or until you keep it."
    if ready := [change for change in decided.changes if not s.record.is_waiting(change, s.now)]:
        return f"The guard changes the {text.changes(ready)} as soon as the table and its turn allow."
    if s.record.switched in held:
        earliest = price.next_switch_at(s, s.record.switches)
        wait = f", and not before {text.when(earliest, s.now)}" * (earliest > s.now)
        return f"The table goes back to provisioned once the load fits the old settings{wait}."
    if s.record.switch_wish or s.intended.mode != s.table.mode or (s.table.is_busy(MODE) and s.record.hold(MODE)):
        return "The table is changing its capacity mode, which takes a few minutes."
    if held and all(is_scaled_capacity(s, hold) and s.table.sides[hold.setting.side].scales_in for hold in held):
        return "Auto scaling lowers the capacity by itself. If it has not in 20 minutes, the guard does."
    if held:
        quiet = max(price.longest_quiet_seconds(s, side) for side in s.table.sides)
        return f"The owner's settings go back once the load has fitted them for {text.duration(quiet)} at most."
    if s.record.budget_ended_at:
        return "The guard helps again when money is free, or when you extend the budget."
    if any(incident.throttles_per_minute for incident in s.record.incidents):
        return "The guard keeps watching, and writes again when the throttling ends or its cause changes."
    return "Nothing more is planned."
