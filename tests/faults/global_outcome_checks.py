"""What is judged once a run is over, and only of global tables. Each check yields its complaints."""

import math

from botocore.exceptions import ClientError

from tests.faults.outcome_checks import minute_of
from tests.faults.printed_commands import ABOUT_A_TABLE, replay
from throttle_guard_sim.simulation import Controller, Simulation

UNREACHABLE_PAGE_MINUTES = 15  # the guard's patience of 5, and lost timer ticks


def a_stranded_raise_pages(trial):
    """While a peer is unreachable, nobody can lower a raised maximum."""
    if trial.case.faults or trial.case.meddling or trial.case.absences or trial.case.replica_changes:
        return
    for guard in trial.guards.values():
        paged = [minute_of(trial, notice) for notice in guard.notices() if notice["severity"] == "page"]
        for start, end in trial.case.unreachable:
            earlier = [each for each in guard.changes if each.setting.endswith("maximum") and each.second < 60 * start]
            owners = {(each.table, each.index, each.setting): each.old for each in reversed(earlier)}
            latest = {(each.table, each.index, each.setting): each.new for each in earlier}
            is_due = latest != owners and end - start >= UNREACHABLE_PAGE_MINUTES
            if is_due and not any(start <= minute <= start + UNREACHABLE_PAGE_MINUTES for minute in paged):
                yield f"5: {guard.region} held a raise with a Region unreachable from minute {start}, and did not page."


def printed_commands_lower_nothing(trial):
    """Each notice's commands are run on the owner's own settings, as those were at the time."""
    if len(trial.simulation.regions) == 1 or trial.case.meddling:
        return
    times = {tuple(notice["commands"]): minute_of(trial, notice) for notice in reversed(trial.notices())}
    for commands, minute in times.items():
        if not any(command.startswith(ABOUT_A_TABLE) for command in commands):
            continue
        simulation = _left_alone_from(trial, minute)
        before = _settings(simulation)
        try:
            replay(simulation, commands)
        except ClientError as error:
            # The guard reads no other Region of a kind of table that it never changes, so it knows no quota there.
            is_only_reported = any(table.spec.global_table not in (None, "same-account") for table in trial.tables)
            is_unknown_quota = is_only_reported and "exceeds TableMax" in str(error)
            if "will not change" not in str(error) and not (trial.case.replica_changes or is_unknown_quota):
                yield f"5: {commands} failed: {error}"
        for place, value in _settings(simulation).items():
            if value < before.get(place, value):
                yield f"4: {commands} took {place} from {before[place]} to {value}."
        for region in simulation.regions.values():
            for change in region.account.changes:
                if (change.by, change.setting) == ("replication", "read.capacity") and change.new < change.old:
                    yield f"4: {commands} brought about {change}."


def _left_alone_from(trial, minute):
    """The unguarded tables at `minute`, after which nobody changes them and every Region can be reached."""
    scenario = trial.simulation.scenario
    changes = tuple(change for change in scenario.changes if change.minute <= minute)
    regions = {name: spec.model_copy(update={"unreachable": ()}) for name, spec in scenario.regions.items()}
    simulation = Simulation(scenario.model_copy(update={"changes": changes, "regions": regions}), Controller.NONE)
    for region in simulation.run(minute).regions.values():
        for target in region.scaling.targets.values():
            target.scheduled = {}
    return simulation


def _settings(simulation):
    return {
        (region.name, table.name, *key): math.inf if value is None else value
        for region in simulation.regions.values()
        for table in region.account.tables.values()
        for key, value in simulation.owner.live(table).items()
        if not isinstance(value, str)
    }


ALL = (a_stranded_raise_pages, printed_commands_lower_nothing)
