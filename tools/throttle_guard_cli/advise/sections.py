"""Advice in words, for the terminal and the page alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from throttle_guard.aws.metrics import USD_PER_METRIC
from throttle_guard.core import text
from throttle_guard.core.cost.recommend import LEAST_MONTHLY_SAVING_USD
from throttle_guard.core.model.table import Mode, SettingKind
from throttle_guard.notify import labels
from throttle_guard.notify.wording import phrases
from throttle_guard_cli.advise import document
from throttle_guard_cli.advise.model import (
    LEAST_DAYS,
    MOST_THROTTLED_SHARE,
    Advice,
    Candidate,
    Failover,
    Headroom,
    Needs,
    Protection,
    Settings,
    Verdict,
)
from throttle_guard_cli.connection import Place
from throttle_guard_cli.declarations import TITLES
from throttle_guard_cli.display.page import Dot, Grid, HtmlPage, Scatter, Section, dollars, fine_percent
from throttle_guard_cli.layout import printable

MOST_TABLES_DRAWN = 12
MOST_SIDES_NAMED = 2  # in a row of candidates
DAYS_IN_A_WEEK = 7
PROTECTIONS = {Protection.NONE: "no guard", Protection.GUARD: "guard", Protection.HOOK: "guard and hook"}
VERDICTS = {
    Verdict.LEAVE: "leave it",
    Verdict.ON_DEMAND: "go on demand",
    Verdict.PROVISIONED: "go provisioned",
    Verdict.RETUNE: "change auto scaling",
    Verdict.PROTECT: "keep its settings",
    Verdict.IDLE: "idle",
    Verdict.TOO_FEW_DAYS: "too few days",
    Verdict.DELETED: "deleted",
    Verdict.UNREADABLE: "unreadable",
}
LIMITS = {
    SettingKind.ON_DEMAND_MAX: "maximum",
    SettingKind.WARM: "warm throughput",
    SettingKind.TABLE_QUOTA: "quota",
    SettingKind.SCALING_MAX: "auto scaling maximum",
    SettingKind.CAPACITY: "capacity",
}
METHOD = (
    "Dollars are a month's, for throughput alone, with each clock hour of capacity billed at its highest. "
    "Candidates are backtested with one minute of burst credit, where AWS keeps up to five and promises none. "
    "Metrics cannot show bursts within a minute."
)


class Line(NamedTuple):
    advice: Advice
    place: Place | None = None  # if it is listed among those of other places

    @property
    def where(self) -> dict[str, str]:
        return self.place._replace(profile=None).cells if self.place else {}

    @property
    def name(self) -> str:
        return f"{self.advice.table} in {self.place}" if self.place else self.advice.table


class Findings(NamedTuple):
    lines: Sequence[Line]  # in order
    where: str
    metrics_read: int
    notes: Sequence[str]
    is_one_table: bool  # a name was typed, and not a glob


def for_the_terminal(found: Findings) -> list[Section]:
    if found.is_one_table:
        return [*map(table_section, found.lines), _method(found)]
    return [*overview(found), replace(_method(found), listings=_what_next(found.lines))]


def page(found: Findings) -> HtmlPage:
    backtested = [line for line in found.lines if line.advice.candidates or found.is_one_table]
    more = len(backtested) - MOST_TABLES_DRAWN
    notes = [f"{text.count(more, 'more table')}: `throttle-guard advise TABLE` shows each."] if more > 0 else []
    sections = [
        *(() if found.is_one_table else overview(found)),
        *map(table_section, backtested[:MOST_TABLES_DRAWN]),
        _method(found._replace(notes=[*notes, *found.notes])),
    ]
    return HtmlPage("throttle-guard advise", f"Backtested on CloudWatch's metrics in {found.where}.", sections)


def overview(found: Findings) -> list[Section]:
    lines, tables = found.lines, [line.advice for line in found.lines]
    savings = [each.saving_usd for each in tables if each.advised not in (None, each.today)]
    cheaper, dearer = [usd for usd in savings if usd > 0], [-usd for usd in savings if usd <= 0]
    summary = text.sentences(
        f"Changing {len(cheaper):,} saves {dollars(sum(cheaper))} a month." if cheaper else "",
        f"Ending the throttling of {len(dearer):,} costs {dollars(sum(dearer))} a month more." if dearer else "",
        "" if savings else "Nothing is worth changing.",
    )
    notes = [f"{line.name}: {note}" for line in lines for note in _remarks(line.advice)]
    title = f"{text.count(len(lines), 'table')} in {found.where}"
    sections = [Section(title, summary, grids=[table_of(lines)], notes=[*notes, *_idle(tables)])]
    staying = [line for line in lines if line.advice.verdict != Verdict.PROVISIONED]
    if (grid := _headroom(staying, "")).rows:
        sections.append(Section("How far the on-demand tables can jump", grids=[grid], notes=_on_warming(staying)))
    if (grid := _failovers(lines, "")).rows:
        sections.append(Section("Whether each replica could carry a failover", grids=[grid], notes=_on_failover(lines)))
    return sections


def table_of(lines: Sequence[Line]) -> Grid:
    """One line a table, in dollars a month, and their total."""
    totals = document.totals([line.advice for line in lines], 0)
    rows = [_row(line) for line in lines]
    if len(rows) > 1:
        usd = (dollars(totals[f"{each}_usd_per_month"]) for each in ("today", "on_demand", "advised"))
        rows.append(
            dict.fromkeys(rows[0], "")
            | dict(zip(("Today", "On demand", "Advised"), usd, strict=True))
            | {"Table": "Total"}
        )
    figures = ("Days", "Today", "On demand", "Advised", "Was throttled", "As advised")
    return Grid("Dollars a month", rows, figures, is_whole=True)


def table_section(line: Line) -> Section:
    advice, difference = line.advice, line.advice.difference
    listings = {TITLES[dialect]: code for dialect, code in difference.code.items()}
    if difference.commands:
        listings["AWS CLI"] = "\n".join(difference.commands)
    if warming := [
        command for each in advice.headroom for command in each.commands if advice.verdict != Verdict.PROVISIONED
    ]:
        listings["To pre-warm it"] = "\n".join(warming)
    dots = [
        Dot(PROTECTIONS[each.protection], each.usd, each.throttled_share, _label(advice, each))
        for each in advice.candidates
    ]
    alone = [line._replace(place=None)]
    grids = [_candidates(advice), _headroom(alone, "How far it can jump on demand"), _failovers(alone, "In a failover")]
    notes = [*_remarks(advice), *_on_warming(alone), *_on_failover(alone)]
    if difference.code and not difference.commands:
        notes.append("Switch a global table in its own code: the API would replace every Region's auto scaling.")
    return Section(
        f"{line.name}: {verdict_in_words(advice)}",
        _summary(advice),
        grids=[replace(grid, rows=[_without(row, "Table") for row in grid.rows], is_whole=True) for grid in grids],
        notes=notes,
        scatter=Scatter("Cost against throttling", dots) if dots else None,
        listings=listings,
    )


def in_words(settings: Settings) -> str:
    if settings.mode != Mode.PROVISIONED:
        return "on demand" if settings.mode else "today's settings"
    sides = sorted(settings.scalings.items(), key=lambda each: -each[1].minimum)
    named = [f"{side} at {target}%, minimum {minimum:,}" for side, (target, minimum) in sides[:MOST_SIDES_NAMED]]
    return "; ".join(named) + (f"; and {len(sides) - len(named)} more" if len(sides) > len(named) else "")


def _without(row: Mapping[str, str], heading: str) -> dict[str, str]:
    return {key: cell for key, cell in row.items() if key != heading}


def _saves(saving_usd: float, today_usd: float) -> str:
    if saving_usd < 0:
        return f"costs {dollars(-saving_usd)} a month more"
    return f"saves {dollars(saving_usd)} a month, of {dollars(today_usd)}"


def _row(line: Line) -> dict[str, str]:
    advice, today, advised = line.advice, line.advice.today, line.advice.advised
    return {
        "Table": f"{advice.table} (global)" if advice.regions else advice.table,
        **line.where,
        "Days": f"{advice.days:g}" if today else "",
        "Today": dollars(today.usd) if today else "",
        "On demand": "" if advice.on_demand_usd is None else dollars(advice.on_demand_usd),
        "Advised": dollars(advised.usd) if advised else "",
        "Was throttled": _share(advice.recorded_throttled_share) if today else "",
        "As advised": _share(advice.advised_throttled_share or 0) if advised else "",
        "Verdict": verdict_in_words(advice),
    }


def _share(share: float) -> str:
    return fine_percent(share) if share else "0%"


def verdict_in_words(advice: Advice) -> str:
    words = VERDICTS[advice.verdict]
    if advice.needs:
        words += ", with the hook" if advice.needs.has_hook else ", with the guard"
    if advice.higher_maximums:
        return f"{words}; at its maximum"
    if advice.lasting_throttled_share > MOST_THROTTLED_SHARE:
        return f"{words}; diagnose it"
    is_cold = advice.verdict != Verdict.PROVISIONED and any(each.warm_units for each in advice.headroom)
    return f"{words}; pre-warm it" if is_cold else words


def _summary(advice: Advice) -> str:
    today, advised, days = advice.today, advice.advised, f"{advice.days:g} day{'' if advice.days == 1 else 's'}"
    if today is None:
        return ""
    costs = f"It costs {dollars(today.usd)} a month"
    if advice.mode == Mode.PROVISIONED and advice.on_demand_usd is not None:
        costs += f", and would cost {dollars(advice.on_demand_usd)} on demand"
    if advice.verdict == Verdict.IDLE:
        return f"It has had no requests in {days}, so there is no load to size it for. {costs}."
    if advised is None:
        too_few = f" A verdict takes {LEAST_DAYS}." if advice.verdict == Verdict.TOO_FEW_DAYS else ""
        return f"{costs}, by {days} of metrics.{too_few}"
    if advised == today:
        why = "Nothing is clearly cheaper" if today.holds else "Nothing that is open to it ends its throttling"
        return f"{costs}. {why}, by {days} of metrics."
    return text.sentences(
        f"By {days} of metrics, that {_saves(advice.saving_usd, today.usd)}.",
        None
        if advice.needs or advised.settings.mode == Mode.ON_DEMAND
        else "It holds on these days without the guard, which is the net for a larger surge.",
    )


def _remarks(advice: Advice) -> Iterator[str]:
    if advice.today and advice.saving_usd < 0:
        yield f"With a minute of burst credit, today's settings throttle {_share(advice.today.throttled_share)}."
    if advice.needs:
        yield _needs(advice.needs)
    if advice.higher_maximums:
        yield (
            "The load passes its maximum, which is yours and is kept. "
            f"If that load is expected, change the {labels.changes(advice.higher_maximums)}."
        )
    yield from map(printable, advice.notes)


def _needs(needs: Needs) -> str:
    hook = " and the client hook" if needs.has_hook else ""
    hourly, daily = needs.max_extra_usd_per_hour, needs.max_extra_usd_per_day
    if needs.has_room:
        budgets = f"whose budgets of ${hourly:,g} an hour and ${daily:,g} a day are enough"
    else:
        budgets = f"extended with max_extra_usd_per_hour = {hourly:g} and max_extra_usd_per_day = {daily:g}"
    return f'It needs the guard{hook}, with the profile "{needs.profile}", {budgets}.'


def _idle(tables: Sequence[Advice]) -> Iterator[str]:
    paid = [each.today.usd for each in tables if each.verdict == Verdict.IDLE and each.today]
    if sum(paid) >= 1:
        yield (
            f"Idle tables cost {dollars(sum(paid))} a month, and nothing on demand. They get no verdict, "
            "since one may be abandoned, a standby, or about to launch."
        )


def _candidates(advice: Advice) -> Grid:
    rows = [
        {
            "Settings": in_words(each.settings),
            "With": PROTECTIONS[each.protection],
            "A month": dollars(each.usd),
            "Throttled": _share(each.throttled_share),
            "": _label(advice, each),
        }
        for each in _distinct(advice)
    ]
    return Grid(
        f"Candidates, of which the advised one may throttle {fine_percent(MOST_THROTTLED_SHARE)} at most",
        rows,
        ("A month", "Throttled"),
    )


def _distinct(advice: Advice) -> list[Candidate]:
    """The candidates, without any for which more protection changes neither the cost nor the throttling."""
    first: dict[object, Candidate] = {}
    for each in advice.candidates:
        first.setdefault((in_words(each.settings), dollars(each.usd), _share(each.throttled_share)), each)
    return [each for each in advice.candidates if each in first.values() or _label(advice, each)]


def _label(advice: Advice, candidate: Candidate) -> str:
    return ", ".join(
        label for label, each in (("today", advice.today), ("advised", advice.advised)) if each == candidate
    )


def _headroom(lines: Sequence[Line], title: str) -> Grid:
    """The grid of headroom: first the sides that need a pre-warm, and then the sides nearest to their limit."""
    found = [(line, each, each.jump) for line in lines for each in line.advice.headroom if each.jump]
    found.sort(key=lambda each: (not each[1].warm_units, -each[2][1] / each[1].limit_units))
    rows = [
        {
            "Table": line.advice.table,
            **line.where,
            "Load": str(each.side),
            "Throttles above": f"{each.limit_units:,} ({LIMITS[each.limit]})",
            "Largest jump": f"{low:,.0f} to {high:,.0f}" if round(high) > round(low) else "none",
            "Warm throughput for twice that": _warm(each),
        }
        for line, each, (low, high) in found
    ]
    return Grid(title, rows)


def _warm(headroom: Headroom) -> str:
    return f"{headroom.warm_units:,}, for {text.usd(headroom.warm_usd)} once" if headroom.warm_units else "has it"


def _on_warming(lines: Sequence[Line]) -> list[str]:
    if not any(each.warm_units for line in lines for each in line.advice.headroom):
        return []
    return [f"The recommended profile cannot help a table that is cold, so warm it beforehand. {phrases.WARM_WARNING}"]


def _failovers(lines: Sequence[Line], title: str) -> Grid:
    found = sorted(
        ((line, each) for line in lines for each in line.advice.failovers), key=lambda pair: pair[1].can_carry
    )
    rows = [
        {
            "Table": line.advice.table,
            "Replica": each.region,
            "Load": str(each.side),
            "All Regions' peak": f"{each.needed_units:,.0f}",
            "Throttles above": f"{each.limit_units:,} ({LIMITS[each.limit]})",
            "Could carry it": _could_carry(each),
        }
        for line, each in found
    ]
    return Grid(title, rows, ["All Regions' peak"])


def _could_carry(failover: Failover) -> str:
    if failover.can_carry:
        return "yes"
    return (
        f"no: set {failover.enough_units:,}" if failover.enough_units > failover.needed_units else "no: over the quota"
    )


def _on_failover(lines: Sequence[Line]) -> list[str]:
    if all(each.can_carry for line in lines for each in line.advice.failovers):
        return []
    return ["A maximum may not be changeable while a Region is down, so raise it beforehand."]


def _method(found: Findings) -> Section:
    tables = [line.advice for line in found.lines]
    notes = [*found.notes, METHOD]
    if any(each.candidates and each.days < DAYS_IN_A_WEEK for each in tables):
        notes.append("Advice from less than a week has not seen a weekly job, or a weekend.")
    if any(each.recorded_throttled_share > MOST_THROTTLED_SHARE for each in tables):
        notes.append("Each throttle event counts as a request, so retries overstate the load that was throttled.")
    if cheap := sum(each.is_rough and each.verdict == Verdict.LEAVE for each in tables):
        notes.append(
            f"{text.count(cheap, 'table')} under ${LEAST_MONTHLY_SAVING_USD} a month, never throttled: not backtested."
        )
    charge_usd = found.metrics_read * USD_PER_METRIC
    notes.append(f"Reading {text.count(found.metrics_read, 'metric')} from CloudWatch cost about ${charge_usd:.4f}.")
    return Section("What the figures count", notes=notes)


def _what_next(lines: Sequence[Line]) -> dict[str, str]:
    first = next((line for line in lines if line.advice.difference.code), None)
    if first is None:
        return {}
    command = phrases.command("advise", first.advice.table, *([first.place.options] if first.place else ()))
    return {"To see a table's candidates, and its change as code:": f"  {command}"}
