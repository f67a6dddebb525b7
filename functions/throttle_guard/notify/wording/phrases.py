"""Sentences and commands that several events share."""

from collections.abc import Sequence
from dataclasses import replace

from throttle_guard.aws.commands import commands
from throttle_guard.core import text
from throttle_guard.core.cost import recommend
from throttle_guard.core.floors import throttles
from throttle_guard.core.model.blockers import Budget
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import HourlyExtension, Incident
from throttle_guard.core.model.table import SettingKind, Table, is_lower
from throttle_guard.core.plan.approval import USUAL_SECONDS
from throttle_guard.core.views import TableViews
from throttle_guard.notify.wording.draft import Draft, Scene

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


def command(verb: str, table: str, *options: str) -> str:
    """A name that starts with a dash would be read as an option, so it comes last, after `--`."""
    words = [*options, "--", table] if table.startswith("-") else [table, *options]
    return " ".join(["throttle-guard", verb, *words])


def unpause_command(snapshot: Snapshot) -> str:
    """A pause of all tables, and one of a table by name, are lifted separately."""
    return "throttle-guard resume" if snapshot.account.paused else command("resume", snapshot.table.name)


def diagnose_command(scene: Scene) -> str:
    return command("diagnose", scene.table_name)


def offering_approval(draft: Draft, scene: Scene) -> Draft:
    """If `approve` would help, it comes first. The draft's `aws` commands stay, as the alternative."""
    needed = scene.approval
    if needed is None:
        return draft
    changes = [change for change in needed.changes if change.new != 0]
    what = ["resume the guard" + (" for all tables" if scene.snapshot.account.paused else "")] if needed.resumes else []
    if changes:
        others = f" and {text.count(len(changes) - 1, 'other setting')}" if changes[1:] else ""
        first = max(changes, key=lambda change: change.setting.kind == SettingKind.WARM)
        what.append(f"change the {text.setting(first.setting)} to {text.value(first.new)}{others}")
    is_for_good = any(change.setting.kind == SettingKind.WARM for change in changes)
    is_hourly = needed.usd_per_hour or any(change.setting.kind != SettingKind.WARM for change in changes)
    price = f"at most {text.usd(needed.most_usd)}" + (
        f" over {text.duration(USUAL_SECONDS)}" if is_hourly else ", once"
    )
    offer = f"To {' and '.join(what) or 'keep the raise'}" + (f", for {price}" if needed.most_usd else "")
    offer += " (warm throughput never falls again, and Terraform has to match it)" if is_for_good else ""
    alternative = [each for each in draft.commands if each.startswith("aws ")]
    return replace(draft, offer=f"{offer}:", commands=(command("approve", scene.table_name), *alternative))


def aws_commands(scene: Scene, changes: Sequence[Change]) -> tuple[str, ...]:
    peers = [TableViews(peer.table, peer.state).owners if peer.state else peer.table for peer in scene.snapshot.peers]
    found = commands(scene.snapshot.table, changes, scene.region, peers)
    unreachable = [f"--region {peer.region} " for peer in scene.snapshot.peers if peer.failure]
    return () if any(option in each for option in unreachable for each in found) else found


def enough_for(scene: Scene, incident: Incident) -> list[Change]:
    """The changes with which a person could serve the incident's demand, whatever the guard's budgets."""
    return recommend.enough_for(scene.snapshot, scene.state, throttles.of_incident(scene.snapshot, incident))


def estimate_note(incident: Incident) -> str:
    if incident.is_measured or not incident.demand_units:
        return ""
    return f"That is an estimate, since retries count as throttles: demand is {demand_range(incident)}."


def demand_range(incident: Incident) -> str:
    return f"{text.span(incident.proven_units, incident.demand_units)} units a second"


def loss(incident: Incident, since: str = "") -> str:
    """How much is throttled, and why."""
    attempts = f"{incident.side.direction} attempts" + (
        f" on index {incident.side.index}" if incident.side.index else ""
    )
    how_much = f"{text.percent(incident.throttled_share).capitalize()} of {attempts} are throttled{since}."
    return text.sentences(how_much if incident.throttled_share else "", incident.why or incident.evidence)


def outage(scene: Scene, incident: Incident) -> str:
    """Like `loss`, with when it began."""
    latest = scene.state.history(scene.snapshot.table.group_of(incident.side)[0]).outage
    return loss(incident, f", since {text.when(latest.began_at if latest else incident.opened_at, scene.now)}")


def by_hand(draft: Draft, scene: Scene, changes: Sequence[Change]) -> Draft:
    """Add what a person has to set for good, where `approve` cannot help."""
    has_prewarm = any(change.setting.kind == SettingKind.WARM for change in changes)
    lead = "To serve this load for good, outside any budget:" if (found := aws_commands(scene, changes)) else ""
    unprintable = f"To serve this load, change the {text.changes(changes)}." if changes and not found else ""
    is_a_cut = any(is_lower(change.new, change.old) for change in changes)
    lead = f"The guard's temporary raise is more than the load needs. {lead}" if lead and is_a_cut else lead
    detail = text.sentences(draft.detail, WARM_WARNING if has_prewarm else "", lead or unprintable)
    return replace(draft, detail=detail, commands=found)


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
