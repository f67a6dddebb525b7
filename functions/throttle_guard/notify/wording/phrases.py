"""Sentences and commands that several events share."""

from collections.abc import Sequence
from shlex import quote

from throttle_guard.aws.commands import commands
from throttle_guard.core import text
from throttle_guard.core.cost import recommend
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.floors import throttles
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.plan import Budget
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import HourlyExtension, Incident
from throttle_guard.core.model.table import Direction, Side, Table
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.views import TableViews
from throttle_guard.notify import labels
from throttle_guard.notify.wording.draft import Scene

MOST_LISTED = 2
LEAST_USD = 0.005  # less would read as $0.00
WARM_WARNING = (
    "Warm throughput never falls again. If Terraform declares warm_throughput for this table, raise that value before "
    "the next apply: some provider versions replace a table whose live value is higher."
)


def budget_name(budget: Budget, snapshot: Snapshot, extension: HourlyExtension | None = None) -> str:
    match budget:
        case Budget.HOURLY if extension and extension.usd_per_hour > snapshot.profile.max_extra_usd_per_hour:
            return f"the extension to {text.usd(extension.usd_per_hour)} an hour"
        case Budget.HOURLY:
            return f"the budget of {text.usd(snapshot.profile.max_extra_usd_per_hour)} an hour (max_extra_usd_per_hour)"
        case Budget.PEAK:
            return "the peak's own budget (budget_usd)"
        case Budget.DAILY:
            usd = text.usd(snapshot.profile.max_extra_usd_per_day)
            return f"this table's budget of {usd} a day (max_extra_usd_per_day)"
        case Budget.SHARED:
            return f"the budget of {text.usd(snapshot.config.daily_budget_usd)} a day for all tables (daily_budget_usd)"


def hourly_cost(usd: float) -> str:
    return f"Up to {text.usd(usd)} an hour extra." if usd >= LEAST_USD else ""


def command(verb: str, table: str, *options: str) -> str:
    """A `throttle-guard` command line. A table name that starts with a dash goes last, after `--`."""
    words = [*options, "--", quote(table)] if table.startswith("-") else [quote(table), *options]
    return " ".join(["throttle-guard", verb, *words])


def is_guard_command(command: str) -> bool:
    return command.startswith("throttle-guard ")


def asks_approval(commands: Sequence[str]) -> bool:
    return any(each.startswith("throttle-guard approve ") for each in commands)


def sentence(headline: str) -> str:
    """`headline` with a capital and a full stop. This is safe because no headline starts with a table's name."""
    return f"{headline[:1].upper()}{headline[1:]}."


def first_few(items: Sequence[str]) -> str:
    """Join `items` with commas, counting the rest of a long list. A table may have 20 indexes, each with settings."""
    if len(items) <= MOST_LISTED + 1:
        return ", ".join(items)
    return f"{', '.join(items[:MOST_LISTED])}, and {len(items) - MOST_LISTED} more"


def some_of(changes: Sequence[Change]) -> str:
    return first_few([labels.changes([change]) for change in changes if change.new != 0])


def unpause_command(snapshot: Snapshot) -> str:
    """The command that ends the pause. A pause of all tables and a pause of one table are ended separately."""
    return "throttle-guard resume" if snapshot.account.paused else command("resume", snapshot.table.name)


def diagnose_command(scene: Scene) -> str:
    return command("diagnose", scene.table_name)


def aws_commands(scene: Scene, changes: Sequence[Change]) -> tuple[str, ...]:
    """The AWS CLI commands for `changes`. Empty if any of them would have to call an unreachable Region."""
    peers = [TableViews(peer.table, peer.state).owners if peer.state else peer.table for peer in scene.snapshot.peers]
    found = commands(scene.snapshot.table, changes, scene.region, peers)
    unreachable = [f"--region {peer.region} " for peer in scene.snapshot.peers if peer.failure]
    return () if any(option in each for option in unreachable for each in found) else found


def enough_for(scene: Scene, incident: Incident) -> list[Change]:
    """The changes with which a person could serve the incident's demand, whatever the guard's budgets."""
    return recommend.enough_for(scene.snapshot, scene.state, throttles.of_incident(scene.snapshot, incident))


def is_still_throttled(scene: Scene, incident: Incident) -> bool:
    """False only if the metrics show that the newest whole minute was served."""
    usage = scene.snapshot.usage
    newest = usage.between(incident.side, usage.finished_until(scene.now) - MINUTE) if usage else ()
    return not (newest and all(minute.was_served for minute in newest))


def rate_range(least: float, most: float) -> str:
    return f"{text.span(least, most)} {'unit' if round(most) == 1 else 'units'} a second"


def demand_range(incident: Incident) -> str:
    return rate_range(incident.proven_units, incident.demand_units)


def loss(incident: Incident, since: str = "") -> str:
    """How much is throttled, and why."""
    index, direction = incident.side
    attempts = f"{direction} attempts" + (f" on index {index}" if index else "")
    how_much = f"{text.percent(incident.throttled_share).capitalize()} of {attempts} are throttled{since}."
    effect = f"While {index} is full, all the table's writes fail." if index and direction == Direction.WRITE else ""
    return text.sentences(how_much if incident.throttled_share else "", incident.why or incident.evidence, effect)


def outage(scene: Scene, incident: Incident) -> str:
    """Like `loss`, with when it began."""
    latest = scene.state.history(scene.snapshot.table.group_of(incident.side)[0]).outage
    return loss(incident, f", since {text.when(latest.began_at if latest else incident.opened_at, scene.now)}")


def losses(scene: Scene, table: Table) -> str:
    """In words, the shares of the present load that `table`'s settings throttle, once auto scaling has caught up."""
    usage = scene.snapshot.usage
    shares = [(share_turned_away(table, usage, group), group[0]) for group in table.groups if usage]
    shares.sort(key=lambda each: -each[0])
    return first_few([f"{text.percent(share)} of the {side}" for share, side in shares if share])


def expected_loss(scene: Scene) -> str:
    if scene.snapshot.usage is None:
        return ""
    if lost := losses(scene, scene.views.owners):
        return f"At the present load, your settings turn away {lost}."
    return "Your settings admit the present load, on average."


def share_turned_away(table: Table, usage: Usage, group: list[Side]) -> float:
    """The share of the group's present load that `table`'s settings throttle, once auto scaling has caught up."""
    demands = {side: usage.peak_demand(side, usage.fresh_since) for side in group}
    return max([0, *(1 - table.ceiling(side) / units for side, units in demands.items() if units)])
