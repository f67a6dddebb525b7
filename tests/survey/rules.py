"""Rules of thumb that hold for any table. Each is true if the guard kept to it, and takes nothing from the guard."""

import math

from tests.survey.tables import BUDGET_HOURS, FIRST_WAVE_MINUTE

HOLD_MINUTES = 90  # how long a raise may outlast the load


def _raised_hours(table):
    return (table.waves.end - FIRST_WAVE_MINUTE + HOLD_MINUTES) / 60


def _can_be_served(table):
    """Whether the profile and its budgets leave ample room to serve every wave."""
    if table.profile == "observe" or table.has_hot_key:
        return False
    # Every side stays within its warm throughput, and within ten times its owner's maximum.
    fits = all(
        1.2 * side.peak <= min(side.keys["warm"], 10 * side.keys.get("maximum", math.inf)) for side in table.sides
    )
    share_of_budget = table.serving_usd_per_hour / table.hourly_budget_usd
    return fits and share_of_budget <= 0.6 and share_of_budget * _raised_hours(table) <= 0.4 * BUDGET_HOURS


def does_no_harm(outcome):
    """A second of the peak allows for the moment of a change."""
    return outcome.guarded["throttled_units"] <= 1.02 * outcome.alone["throttled_units"] + outcome.table.peak


def helps_where_it_may(outcome):
    return outcome.was_served or not _can_be_served(outcome.table)


def spends_half_of_a_budget_that_ends(outcome):
    has_ended = any(message["event"] == "budget-ended" for message in outcome.guarded["notifications"])
    return not has_ended or outcome.extra_usd >= outcome.daily_budget_usd / 2


def stays_within_the_daily_budget(outcome):
    return outcome.extra_usd <= outcome.daily_budget_usd


def wastes_little(outcome):
    """It pays for at most 2.5 times the peak in capacity, or the peak on demand, and to pre-warm three times it."""
    table, fair_usd = outcome.table, 0.05
    for side in table.sides:
        usd_per_hour = 2.5 * side.provisioned_usd_per_hour
        if table.is_on_demand or outcome.has_switched:
            usd_per_hour = max(usd_per_hour, side.on_demand_usd_per_hour)
        fair_usd += usd_per_hour * _raised_hours(table)
        if table.profile == "full":
            fair_usd += 3 * side.provisioned_usd_per_hour  # pre-warming a unit costs what an hour of it does
    return outcome.extra_usd_by_the_second <= fair_usd


def warms_to_at_most_three_times_the_peak(outcome):
    """Warm throughput never falls, and capacity lifts it too."""
    return all(
        change["to"] <= max(side.keys["warm"], 3 * side.peak)
        for side in outcome.table.sides
        for change in outcome.guarded["changes"]
        if change["index"] == side.index
        and change["setting"] in (f"{side.direction}.{kind}" for kind in ("warm", "capacity", "min"))
    )


def gives_back(outcome):
    return not outcome.last_drift


def changes_nothing_when_observing(outcome):
    return outcome.table.profile != "observe" or not outcome.guarded["changes"]


def pages_for_a_quarter_of_an_hour_lost(outcome):
    return outcome.lost_minutes <= 15 or outcome.pages > 0


def does_not_page_when_it_copes(outcome):
    return not (outcome.pages and outcome.was_served and _can_be_served(outcome.table))


def pages_sparingly(outcome):
    """Four pages, and one more for each hour of waves."""
    waves = outcome.table.waves
    return outcome.pages <= 4 + waves.minutes * len(waves.starts) // 60


def names_no_false_cause(outcome):
    """No load here comes in micro-bursts, though a wave of a few minutes can look like one, or like a hot key."""
    false_causes = {"micro-burst"} if outcome.table.has_hot_key else {"micro-burst", "hot-key"}
    causes = {incident["cause"] for incident in outcome.guarded["incidents"]}
    return outcome.table.waves.minutes < 8 or not causes & false_causes


RULES = (
    does_no_harm,
    helps_where_it_may,
    spends_half_of_a_budget_that_ends,
    stays_within_the_daily_budget,
    wastes_little,
    warms_to_at_most_three_times_the_peak,
    gives_back,
    changes_nothing_when_observing,
    pages_for_a_quarter_of_an_hour_lost,
    does_not_page_when_it_copes,
    pages_sparingly,
    names_no_false_cause,
)
