"""Sentences and commands that several events share."""

from throttle_guard.aws.commands import commands
from throttle_guard.core import text
from throttle_guard.core.cost import recommend
from throttle_guard.core.floors import throttles
from throttle_guard.core.model.blockers import Budget
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import HourlyExtension, Incident
from throttle_guard.core.model.table import SettingKind, Table, is_lower
from throttle_guard.core.plan import rehearsal
from throttle_guard.core.views import TableViews
from throttle_guard.notify.wording.draft import Scene

EXTENSION_HOURS = 4  # long enough to sleep on
WARM_WARNING = (
    "Warm throughput never falls again. If Terraform declares warm_throughput for this table, raise that value before "
    "the next apply: some provider versions replace a table whose live value is higher."
)
_REPLACES_A_RAISE = (
    "Where that is a cut, the present value is the guard's temporary raise, and more than the load needs."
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


def extend_command(scene: Scene) -> str:
    """It lifts every budget, and max_raise_factor, by enough to serve the present load."""
    usd_per_hour, usd = rehearsal.extension_needed(scene.snapshot, scene.state, EXTENSION_HOURS)
    command = f"throttle-guard extend {scene.table_name} --per-hour {usd_per_hour} --for {EXTENSION_HOURS}h"
    return f"{command} --usd {usd}" if usd else command


def resume_command(scene: Scene) -> str:
    return f"throttle-guard resume {scene.table_name}"


def unpause_command(snapshot: Snapshot) -> str:
    """A pause of all tables, and one of a table by name, are lifted separately."""
    return "throttle-guard resume" if snapshot.account.paused else f"throttle-guard resume {snapshot.table.name}"


def diagnose_command(scene: Scene) -> str:
    return f"throttle-guard diagnose {scene.table_name}"


def aws_commands(scene: Scene, changes: list[Change] | tuple[Change, ...]) -> tuple[str, ...]:
    peers = [TableViews(peer.table, peer.state).owners if peer.state else peer.table for peer in scene.snapshot.peers]
    return commands(scene.snapshot.table, changes, scene.region, peers)


def enough_for(scene: Scene, incident: Incident) -> list[Change]:
    """The changes with which a person could serve the incident's demand, whatever the guard's budgets."""
    return recommend.enough_for(scene.snapshot, scene.state, throttles.of_incident(scene.snapshot, incident))


def what_to_set(changes: list[Change], incident: Incident, lead: str = "To serve this load,") -> str:
    """The evidence beside it gives the range of demand, so this only says that it is one."""
    if not changes:
        return ""
    has_prewarm = any(change.setting.kind == SettingKind.WARM for change in changes)
    return text.sentences(
        f"{lead} change the {text.changes(changes)}.",
        _REPLACES_A_RAISE if any(is_lower(change.new, change.old) for change in changes) else "",
        "That is an estimate, since retries count as throttles." if estimate_note(incident) else "",
        WARM_WARNING if has_prewarm else "",
    )


def estimate_note(incident: Incident) -> str:
    if incident.is_measured or not incident.demand_units:
        return ""
    return f"That is an estimate, since retries count as throttles: demand is {demand_range(incident)}."


def demand_range(incident: Incident) -> str:
    return f"{text.span(incident.proven_units, incident.demand_units)} units a second"


def loss(scene: Scene, incident: Incident) -> str:
    """Say how much is lost and since when. Say why too, unless this visit has already given the evidence."""
    outage = scene.state.history(scene.snapshot.table.group_of(incident.side)[0]).outage
    since = text.when(outage.began_at if outage else incident.opened_at, scene.now)
    share = text.percent(incident.throttled_share).capitalize()
    sentence = f"{share} of the {incident.side} fail, retries included, since {since}."
    return sentence if incident.id in scene.explained else f"{sentence} {incident.evidence}"


def losses(scene: Scene, table: Table) -> str:
    """The shares of the present load that `table`'s settings turn away, once auto scaling has caught up."""
    usage = scene.snapshot.usage
    shares = [(recommend.share_turned_away(table, usage, group), group[0]) for group in table.groups if usage]
    return " and ".join(f"{text.percent(share)} of the {side}" for share, side in shares if share)


def expected_loss(scene: Scene) -> str:
    if scene.snapshot.usage is None:
        return ""
    if lost := losses(scene, scene.views.owners):
        return f"At the present load, your settings turn away {lost}."
    return "Your settings admit the present load, on average."
