"""`diagnose`: the guard's own review and decision on one table, told instead of carried out."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from throttle_guard import observe
from throttle_guard.aws import calls, insights
from throttle_guard.aws.errors import AwsError
from throttle_guard.core import budget, diagnosis, plan, text
from throttle_guard.core.changes import Cause, Change, Plan
from throttle_guard.core.config import OBSERVE
from throttle_guard.core.inputs import InputError
from throttle_guard.core.load import WINDOW_SECONDS, Load
from throttle_guard.core.record import Incident, Notice, Record
from throttle_guard.core.review import review
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import MINUTE, Insights, Side
from throttle_guard.guard import Guard
from throttle_guard.messages import advice, notices, refusals
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.inspection import RETENTION_SECONDS
from throttle_guard_cli.output import Answer, Json, incident_json, iso, setting_json
from throttle_guard_cli.report.page import Chart, Page, Panel, Point, Section

MOST_KEYS = 10


@dataclass
class Findings:
    s: Situation  # as of the moment judged
    load: Load  # up to the moment asked about
    region: str
    now: float
    notes: list[str]
    decided: Plan = field(default_factory=Plan)
    hot_keys: dict[str | None, list[insights.HotKey]] = field(default_factory=dict)  # by index

    def notices(self, event: str) -> list[Notice]:
        return [notice for notice in self.s.record.outbox if notice.event == event]

    @property
    def commands(self) -> dict[str, list[Change]]:
        groups = plan.calls(self.decided.changes)
        return {calls.request(self.s.table, call).command(self.region): call for call in groups}


def diagnose(guard: Guard, s: Situation, at: float | None) -> Findings:
    now, notes = s.now, []
    if at is not None and not now - RETENTION_SECONDS < at <= now:
        raise InputError("--at: give a time in the last 15 days, which is how long CloudWatch keeps single minutes")
    if s.profile.is_off:
        notes.append('The table\'s profile is "off", so the guard would ignore it. This is what "observe" would say.')
        s.profile = OBSERVE
    load = _go_to(guard, s, now if at is None else min(now, at // MINUTE * MINUTE + MINUTE))
    if ended_at := _ended_at(load):
        notes.append(f"The throttling ended at {text.when(ended_at, now)}, and this is how it stood then.")
        _go_to(guard, s, ended_at)
    if s.now < now:
        notes.append("The metrics are of that time, but the settings are today's. If they differ, so may the cause.")

    findings = Findings(s, load, guard.region, now, notes)
    observe.add_account(guard, s)
    notices.tell_review(s, review(s))
    _add_blips(findings)
    _add_hot_keys(guard, findings)
    findings.decided = plan.decide(s)
    refusals.tell_refusals(s, findings.decided, guard.region)
    return findings


def _go_to(guard: Guard, s: Situation, moment: float) -> Load:
    s.now, s.load, s.record = moment, None, Record(table=s.table.name)
    observe.add_load(guard, s)
    if s.load is None:
        raise CommandError(f"{s.load_fault}.", Exit.AWS)
    return s.load


def _ended_at(load: Load) -> float | None:
    """When the window's latest throttling ended, if it is over. A passing blip does not hide an earlier incident."""
    throttled = [minute for minutes in load.minutes.values() for minute in minutes if minute.throttles]
    serious = [minute for minute in throttled if not diagnosis.is_blip([minute])]
    ended_at = max((minute.end for minute in serious or throttled), default=load.visible_until)
    return ended_at if ended_at <= load.visible_until - diagnosis.FRESH_MINUTES * MINUTE else None


def _add_blips(findings: Findings) -> None:
    s = findings.s
    for side in s.table.sides:
        if s.load and not s.record.incident(side) and (blip := diagnosis.diagnose(s, s.load, side)):
            what = "have only just met a partition's limit" if blip.is_tentative else "had a blip that retries absorb"
            findings.notes.append(f"The {side} {what} ({blip.cause}{', so far' * blip.is_tentative}). {blip.evidence}")


def _add_hot_keys(guard: Guard, findings: Findings) -> None:
    s, name = findings.s, findings.s.table.name
    # Never advise turning Contributor Insights on while the owner may have a mode of their own.
    modes = dict.fromkeys((incident.side.index for incident in s.record.incidents), Insights.FAILED)
    for index in modes:
        try:
            modes[index] = insights.mode(guard.aws, name, index)
            findings.hot_keys[index] = insights.hot_keys(guard.aws, name, index, s.now, with_values=True)[:MOST_KEYS]
        except AwsError as error:
            findings.notes.append(f"Hot keys cannot be read: {error}. {error.fix}".strip())
            continue
        is_hot = any(i.cause == Cause.HOT_KEY and i.side.index == index for i in s.record.incidents)
        if is_hot and not findings.hot_keys[index]:
            why = "is off" if modes[index] == Insights.OFF else "has no data for that time"
            findings.notes.append(f"The hot keys are unknown: Contributor Insights {why}.")
    s.table = replace(s.table, insights=modes)


def answer(findings: Findings) -> Answer:
    s = findings.s
    document = {
        "table": s.table.name,
        "at": iso(s.now),
        "profile": s.profile.name,
        "incidents": [_incident_json(findings, incident) for incident in s.record.incidents],
        "changes": [_change_json(change) for change in findings.decided.changes],
        "commands": list(findings.commands),
        "usd_per_hour": budget.exposure(s, findings.decided.changes).usd_per_hour,
        "refusals": [
            {"code": refusal.code, "reason": refusal.reason, "would": list(map(_change_json, refusal.would))}
            for refusal in findings.decided.refusals
        ],
        "notes": findings.notes,
    }
    return Answer(document, ["\n\n".join(_paragraphs(findings, with_keys=True))], bool(s.record.incidents))


def _incident_json(findings: Findings, incident: Incident) -> Json:
    keys = [key._asdict() for key in findings.hot_keys.get(incident.side.index, ())]
    return incident_json(incident) | {"advice": advice.for_good(findings.s, incident), "hot_keys": keys}


def _change_json(change: Change) -> Json:
    return setting_json(change.setting) | {"from": change.old, "to": change.new}


def _paragraphs(findings: Findings, *, with_keys: bool) -> Iterator[str]:
    s = findings.s
    if not s.record.incidents:
        window = f"the {text.duration(WINDOW_SECONDS)} up to {text.when(findings.load.visible_until, findings.now)}"
        yield f"{s.table.name}: no throttling that needs a remedy in {window}. Later minutes are not looked at."
    for notice, incident in zip(findings.notices("throttled"), s.record.incidents, strict=True):
        headline = f"{s.table.name} at {text.when(s.now, findings.now)}: {notice.headline}."
        yield f"{headline}\n{notice.detail}\nFor good: {advice.for_good(s, incident)}"
    for index, keys in findings.hot_keys.items():
        # A key is whatever an application wrote, so it is quoted and cannot steer the terminal.
        names = (repr(key.value) if with_keys else f"key {rank}" for rank, key in enumerate(keys, 1))
        if rows := [f"  {text.percent(key.share):>8}  {name}" for key, name in zip(keys, names, strict=True)]:
            yield "\n".join([f"The most throttled keys{f' of index {index}' * bool(index)}:", *rows])
    if steps := list(_steps(findings)):
        yield "\n".join([f'What the guard would do, with the profile "{s.profile.name}":', *steps])
    yield from findings.notes


def _steps(findings: Findings) -> Iterator[str]:
    for command, call in findings.commands.items():
        yield from (f"Change the {text.changes(call)}.", f"    {command}")
    exposure = budget.exposure(findings.s, findings.decided.changes)
    if exposure.usd_per_hour or exposure.spent_usd:
        once = f", and {text.usd(exposure.spent_usd)} once" * bool(exposure.spent_usd)
        yield f"That costs up to {text.usd(exposure.usd_per_hour)} an hour extra{once}."
    for notice in findings.notices("refused"):
        yield from (notice.detail, *(f"    {command}" for command in notice.commands if command.startswith("aws ")))


def page(findings: Findings, source: str) -> Page:
    """Pages get passed around, so this one ranks the keys without their values."""
    s, load = findings.s, findings.load

    def chart(side: Side) -> Chart:
        limit = s.table.limit(side)
        points = [Point(m.start, m.demand, m.demand - m.consumed, limit) for m in load.minutes[side]]
        return Chart(f"{s.table.name}: {side}", [Panel("Demand, and today's limit", points)])

    busy = [side for side in s.table.sides if load.peak(side, 0)]
    busy.sort(key=lambda side: -sum(minute.throttles for minute in load.minutes[side]))
    summary, *notes = _paragraphs(findings, with_keys=False)
    section = Section(s.table.name, summary, charts=list(map(chart, busy)), notes=notes)
    return Page("throttle-guard diagnose", f"From CloudWatch's metrics in {source}.", [section])
