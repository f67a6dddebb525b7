"""What `diagnose` has found: as text, as JSON and as a page."""

import textwrap
from collections.abc import Iterator

from throttle_guard.aws import calls
from throttle_guard.core import text, tuning
from throttle_guard.core.model.events import Blocked, Event, IncidentOpened, NotRestored
from throttle_guard.core.model.plan import Blocker
from throttle_guard.core.model.state import Incident
from throttle_guard.core.model.table import Side
from throttle_guard.core.plan import batching
from throttle_guard.notify import labels, wording
from throttle_guard.notify.formats import notice_json
from throttle_guard.notify.wording import advice, phrases
from throttle_guard.notify.wording.blockers import reason
from throttle_guard_cli.diagnose import Findings
from throttle_guard_cli.display.page import Chart, HtmlPage, Panel, Point, Section
from throttle_guard_cli.output import Answer, Json, change_json, incident_json, iso, override_json


def answer(findings: Findings) -> Answer:
    snapshot, plan = findings.scene.snapshot, findings.plan
    document = {
        "table": snapshot.table.name,
        "at": iso(snapshot.now),
        "profile": snapshot.profile.name,
        "as_deployed": findings.is_as_deployed,
        "incidents": [_incident_json(findings, incident) for incident in findings.incidents],
        "outstanding": [override_json(override) for override in findings.outstanding],
        "changes": [change_json(change) for change in plan.changes],
        "commands": list(_commands(findings)),
        "usd_per_hour": findings.usd_per_hour,
        "refusals": [
            {
                "code": blocker.code,
                "reason": reason(blocker, snapshot, findings.scene.state.hourly_extension),
                "would": list(map(change_json, blocker.would)),
            }
            for blocker in plan.blockers
        ],
        "recorded": [notice_json(snapshot.table.name, notice) for notice in findings.past_notices],
        "routines": [each.json() | {"peak": each.as_peak(snapshot.table.name)} for each in findings.routines],
        "notes": findings.notes,
    }
    return Answer(document, ["\n\n".join(_paragraphs(findings, with_keys=True))], bool(findings.incidents))


def _incident_json(findings: Findings, incident: Incident) -> Json:
    keys = [key._asdict() for key in findings.hot_keys.get(incident.side.index, ())]
    return incident_json(incident) | {"advice": advice.lasting_fix(incident, findings.scene), "hot_keys": keys}


def _commands(findings: Findings) -> dict[str, batching.Call]:
    table, region = findings.scene.snapshot.table, findings.scene.region
    return {calls.request(table, call).command(region): call for call in batching.into_calls(findings.plan.changes)}


def _paragraphs(findings: Findings, *, with_keys: bool) -> Iterator[str]:
    scene, name = findings.scene, findings.scene.table_name
    if not findings.incidents:
        until = text.when(findings.usage.visible_until, findings.now)
        window = f"the {text.duration(tuning.USAGE_WINDOW_SECONDS)} up to {until}"
        yield f"{name}: no throttling that needs a remedy in {window}. Later minutes are not looked at."
    for incident in findings.incidents:
        draft = wording.in_scene(IncidentOpened(incident.model_copy(update={"why": incident.evidence})), scene)
        headline = f"{name} at {text.when(scene.now, findings.now)}: {draft.headline}."
        yield f"{headline}\n{draft.detail}\nFor good: {advice.lasting_fix(incident, scene)}"
    yield from _hot_keys(findings, with_keys=with_keys)
    if in_place := labels.overrides(findings.outstanding):
        yield f"The guard has in place: {in_place}."
    if steps := list(_steps(findings)):
        yield "\n".join([f'What the guard would do, with the profile "{scene.snapshot.profile.name}":', *steps])
    if findings.past_notices:
        lines = [f"{text.when(notice.at, findings.now)}  {notice.headline}" for notice in findings.past_notices]
        yield "\n".join([f"What the guard did; `{phrases.command('history', name)}` has the details:", *lines])
    yield from _routines(findings)
    yield from findings.notes


def _routines(findings: Findings) -> Iterator[str]:
    verb = "prepares" if findings.is_as_deployed else "would prepare"
    for each in findings.routines:
        peak = textwrap.indent(each.as_peak(findings.scene.table_name), "    ")
        yield f"{each.words(findings.now, verb)}\nAs a known peak, for throttle-guard.toml:\n{peak}"


def _hot_keys(findings: Findings, *, with_keys: bool) -> Iterator[str]:
    for index, keys in findings.hot_keys.items():
        # A key is whatever an application wrote, so it is quoted and cannot steer the terminal.
        names = (repr(key.value) if with_keys else f"key {rank}" for rank, key in enumerate(keys, 1))
        if rows := [f"  {text.percent(key.share):>8}  {name}" for key, name in zip(keys, names, strict=True)]:
            title = f"The most throttled keys of index {index}:" if index else "The most throttled keys:"
            yield "\n".join([title, *rows])


def _steps(findings: Findings) -> Iterator[str]:
    scene, changes = findings.scene, findings.plan.changes
    for command, call in _commands(findings).items():
        yield f"Change the {labels.changes(call)}."
        if since := scene.state.failing_since.get(call[0].retry_key):
            yield f"AWS has refused the guard this since {text.when(since, findings.now)}."
        yield f"    {command}"
    one_off_usd = sum(change.one_off_usd for change in changes)
    if changes and findings.usd_per_hour + one_off_usd >= phrases.LEAST_USD:
        once = f", and {text.usd(one_off_usd)} once" if one_off_usd else ""
        yield f"That costs up to {text.usd(findings.usd_per_hour)} an hour extra{once}."
    yield from _blocked(findings)


def _blocked(findings: Findings) -> Iterator[str]:
    told = set()
    for blocker in findings.plan.blockers:
        draft = wording.in_scene(_event_of(blocker), findings.scene)
        if draft.detail in told:
            continue
        told.add(draft.detail)
        yield draft.detail
        if not draft.offer:
            yield from (f"    {command}" for command in draft.commands)
        elif not findings.has_guard:  # `approve` needs a deployed guard
            yield from (f"    {command}" for command in phrases.aws_commands(findings.scene, blocker.would))
        elif draft.offer not in told:
            told.add(draft.offer)
            yield from (draft.offer, f"    {draft.commands[0]}")


def _event_of(blocker: Blocker) -> Event:
    return NotRestored(blocker) if blocker.obstacle.leaves_a_raise else Blocked(blocker, incident=None)


def page(findings: Findings, source: str) -> HtmlPage:
    """The HTML report. Reports get passed around, so it ranks the hot keys without their values."""
    table, usage = findings.scene.snapshot.table, findings.usage

    def chart(side: Side) -> Chart:
        limit = table.limit(side)
        minutes = usage.minutes[side]
        likely = [Point(each.start, each.demand, each.demand - each.consumed, limit) for each in minutes]
        if all(minute.was_served for minute in minutes):
            return Chart(f"{table.name}: {side}", [Panel("Demand, and today's limit", likely)])
        least = [Point(each.start, each.least_demand, each.least_demand - each.consumed, limit) for each in minutes]
        panels = [Panel("Demand if nothing was retried, and today's limit", likely), Panel("The least demand", least)]
        return Chart(f"{table.name}: {side}", panels)

    busy = [side for side in table.sides if usage.peak_demand(side, 0)]
    busy.sort(key=lambda side: -sum(minute.throttles for minute in usage.minutes[side]))
    summary, *notes = _paragraphs(findings, with_keys=False)
    section = Section(table.name, summary, charts=list(map(chart, busy)), notes=notes)
    return HtmlPage("throttle-guard diagnose", f"From CloudWatch's metrics in {source}.", [section])
