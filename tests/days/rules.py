"""Rules of thumb that hold for any day. Each is true if the guard kept to it, and takes nothing from the guard."""

from collections import Counter

from tests.days.days import scheduled_units
from tests.scenarios import extra_usd
from throttle_guard_sim.cloud.physics import USD_PER_REQUEST_UNIT, USD_PER_UNIT_HOUR

HOURLY_BUDGET_USD, DAILY_BUDGET_USD = 10, 50  # the defaults
ON_DEMAND_FACTOR = 3600 * USD_PER_REQUEST_UNIT["write"] / USD_PER_UNIT_HOUR["write"]  # the same for reads


def _plain_rules_usd(day):
    """What a plain rule would add: on demand, the traffic; otherwise 1.6 times the highest load of two hours."""
    levels, usd_per_minute = day.load.levels, day.usual_units * day.unit_hour_usd / 60
    if day.kind == "capped":
        owners_level = day.owners_units / day.usual_units
        return ON_DEMAND_FACTOR * usd_per_minute * sum(max(0, level - owners_level) for level in levels)
    held = (max(levels[max(0, minute - 120) : minute + 20]) for minute in range(len(levels)))
    # Retries make each surge look larger, for up to half an hour.
    inflated = 30 * day.retries * sum(stretch.level for stretch in day.load.forgiven)
    return usd_per_minute * (1.6 * sum(level for level in held if level > 1) + inflated)


def _can_be_served(day):
    """Whether the default budgets leave ample room for the whole day."""
    top_usd = day.top_units * day.unit_hour_usd * (ON_DEMAND_FACTOR if day.kind == "capped" else 1.5)
    fits = day.kind != "capped" or 1.2 * day.top_units <= 10 * day.owners_units
    return fits and top_usd <= 0.7 * HOURLY_BUDGET_USD and _plain_rules_usd(day) <= 0.7 * DAILY_BUDGET_USD


def _costs_no_more_than_on_demand(outcome):
    """Or than the table alone, if that is more. It may spend some hours of the top load on learning which is better."""
    day = outcome.day
    learning_usd = 0.1 + (4 + day.retries) * day.top_units * day.unit_hour_usd
    dearer_usd = max(outcome.alone["cost_usd"], outcome.on_demand["cost_usd"])
    return outcome.guarded["cost_usd"] <= 1.1 * dearer_usd + learning_usd


def _guards_units(outcome):
    """The table's capacity or minimum in each minute. It is 0 on demand, and where a scheduled action set it."""
    day = outcome.day
    paid_for = ".min" if day.kind == "scaled" else ".capacity"
    scheduled = [scheduled_units(day.usual_units, action.level) for action in day.load.scheduled]
    set_in = {action.minute: 0 for action in day.load.scheduled}
    for change in outcome.changes:
        if change["index"] is None and change["setting"].endswith((paid_for, "mode")):
            is_the_guards = isinstance(change["to"], int) and change["to"] not in scheduled
            set_in[change["second"] // 60] = change["to"] if is_the_guards else 0
    units = 0
    for minute in range(len(day.load.levels)):
        units = set_in.get(minute, units)
        yield units


def does_no_harm(outcome):
    """Five seconds of the top load allow for the moments of changes."""
    return outcome.guarded["throttled_units"] <= 1.02 * outcome.alone["throttled_units"] + 5 * outcome.day.top_units


def lets_scheduled_actions_run(outcome):
    return len(outcome.guarded["refused"]) <= len(outcome.alone["refused"])


def stays_within_the_daily_budget(outcome):
    return extra_usd(outcome.guarded, outcome.alone) <= DAILY_BUDGET_USD * outcome.day.budget_days


def helps_where_it_may(outcome):
    """It loses only the first minutes of what is new."""
    day = outcome.day
    forgiven_units = 60 * day.usual_units * sum(level * minutes for level, minutes in day.load.forgiven)
    return outcome.guarded["throttled_units"] <= forgiven_units + day.top_units or not _can_be_served(day)


def does_not_page_where_it_may_help(outcome):
    return not (outcome.pages and _can_be_served(outcome.day))


def wastes_little(outcome):
    """It costs no more than a plain rule would, or than on-demand if it switched."""
    added_usd = outcome.guarded["cost_usd"] - outcome.alone["cost_usd"]
    is_plain = added_usd <= 0.1 + 1.02 * _plain_rules_usd(outcome.day)
    return is_plain or (outcome.has_switched and _costs_no_more_than_on_demand(outcome))


def switches_if_on_demand_is_cheaper(outcome):
    return outcome.day.profile == "reversible" or _costs_no_more_than_on_demand(outcome)


def is_not_oversized(outcome):
    """Capacity is hardly ever over 2.5 times the highest load of the last hours and the next."""
    day = outcome.day
    hold_minutes = 150 if len(day.stories) == 1 else 240
    oversized_minutes = sum(
        units > 2.5 * day.usual_units * max(day.load.levels[max(0, minute - hold_minutes) : minute + 60])
        for minute, units in enumerate(_guards_units(outcome))
    )
    return oversized_minutes <= 30 + (60 * len(day.stories) if day.retries else 0)


def does_not_flap(outcome):
    """No limit is lowered, and raised again within ten minutes, under a load that has not risen."""
    levels, lowered_in = outcome.day.load.levels, {}
    for change in outcome.changes:
        if not (isinstance(change["from"], int) and isinstance(change["to"], int)):
            continue
        limit, minute = (change["index"], change["setting"]), change["second"] // 60
        if change["to"] < change["from"]:
            lowered_in[limit] = minute
        elif limit in lowered_in and minute - (lowered := lowered_in[limit]) <= 10:
            before, after = levels[max(0, lowered - 5) : lowered], levels[lowered : minute + 20]
            if after and max(after) <= 1.1 * min(before):
                return False
    return True


def does_not_churn(outcome):
    """A maximum is free until it is used, so there is no reason to keep moving it."""
    moves = Counter(change["index"] for change in outcome.changes if change["setting"].endswith(".maximum"))
    return max(moves.values(), default=0) <= 6 * len(outcome.day.stories)


def does_not_chatter(outcome):
    day = outcome.day
    return len(outcome.guarded["notifications"]) <= 6 * len(day.stories) + 4 * day.budget_days + 2 * outcome.pages


def raises_no_false_alarm(outcome):
    """Once a day, a budget that was said to be ending may last after all."""
    return outcome.times_told("budget-ending") <= outcome.day.budget_days + outcome.times_told("budget-ended")


def gives_back(outcome):
    """After a second story, or a switch, it may stay ready for longer than the scenario lasts."""
    return not outcome.guarded["drift"] or outcome.has_switched or len(outcome.day.stories) > 1


RULES = (
    does_no_harm,
    lets_scheduled_actions_run,
    stays_within_the_daily_budget,
    helps_where_it_may,
    does_not_page_where_it_may_help,
    wastes_little,
    switches_if_on_demand_is_cheaper,
    is_not_oversized,
    does_not_flap,
    does_not_churn,
    does_not_chatter,
    raises_no_false_alarm,
    gives_back,
)
