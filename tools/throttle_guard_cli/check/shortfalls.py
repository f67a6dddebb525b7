"""What stands in a rehearsed peak's way, with the key to change or the command to run."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from throttle_guard.core import text, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import quotas, recommend
from throttle_guard.core.model.change import Cause, Change, Motive, highest_for_each_setting
from throttle_guard.core.model.plan import Blocker, Budget, Cap, Obstacle
from throttle_guard.core.model.table import QUOTAS, Direction, SettingKind, Side
from throttle_guard.core.regions import global_tables
from throttle_guard.inputs import suggest
from throttle_guard.notify.wording import phrases
from throttle_guard.notify.wording.blockers import reason
from throttle_guard_cli.check.file import PEAK_REMEDIES
from throttle_guard_cli.check.findings import Finding, Level, peak_key
from throttle_guard_cli.check.peaks import RehearsedPeak, TablePeak


def shortfalls(peak: RehearsedPeak, all_tables: Iterable[str]) -> Iterator[Finding]:
    key = peak_key(peak.position)
    if not (peak.tables or peak.unreadable):
        yield Finding(Level.PROBLEM, "no-table", key, _no_table(peak, all_tables))
    for name, why in peak.unreadable.items():
        yield Finding(Level.PROBLEM, "unreadable", key, f"It could not be rehearsed: {why}", (name,))
    yield from _over_budget(peak, key)
    yield from _over_account_quota(peak, key)
    for table in peak.tables:
        yield from _of_table(table, key)


def _no_table(peak: RehearsedPeak, all_tables: Iterable[str]) -> str:
    entry = peak.occurrence.peak
    words = f'"{entry.table}" matches no table here' if entry.is_glob else f"There is no table {entry.table} here"
    if (hint := suggest(entry.table, all_tables)).startswith("did you mean"):
        return f"{words}; {hint}"
    return f"{words}. Check its letter case, --region and --profile."


def _over_budget(peak: RehearsedPeak, key: str) -> Iterator[Finding]:
    passed: dict[str, list[str]] = {}  # the tables, by the budget's name
    if peak.is_over_budget:
        budget = Budget.SHARED if peak.occurrence.peak.budget_usd is None else Budget.PEAK
        passed[phrases.budget_name(budget, peak.tables[0].scene.snapshot)] = []
    together = set(passed)
    for table in peak.tables:
        for name in {phrases.budget_name(budget, table.scene.snapshot) for budget in table.short_of} - together:
            passed.setdefault(name, []).append(table.scene.table_name)
    if passed:
        words = f"It needs more than {'; '.join(sorted(passed))}. Set budget_usd = {peak.enough_usd} in this peak."
        tables = () if together else tuple(sorted({name for names in passed.values() for name in names}))
        yield Finding(Level.PROBLEM, "budget", key, words, tables)


def _over_account_quota(peak: RehearsedPeak, key: str) -> Iterator[Finding]:
    """Check the peak's tables together against the account's quota, since each was rehearsed with all of its room."""
    raised = [table for table in peak.tables if table.funded.plan.changes and not table.scene.snapshot.table.on_demand]
    if len(raised) < 2:
        return
    added = Counter[Direction]()
    for table in raised:
        added.update(quotas.added_units(table.scene.snapshot.table, table.funded.plan.changes))
    scene = raised[0].scene
    for direction, units in added.items():
        room = quotas.room(scene.snapshot, scene.views, direction)
        if room is not None and units > max(0, room):
            side = Side(None, direction)
            present = scene.snapshot.table.sides[side].account_quota
            wanted = math.ceil((present + (units - room) / tuning.ACCOUNT_QUOTA_SHARE) / 1000) * 1000
            request = quotas.increase_for(scene.snapshot.table, side, units, Cause.ACCOUNT_QUOTA, Motive.PEAK)
            words = (
                f"Its {text.count(len(raised), 'provisioned table')} need {units:,.0f} more {direction} units "
                f"together, and the account's quota leaves the guard {max(0, room):,.0f}. "
                "An increase takes a day or two."
            )
            commands = phrases.aws_commands(scene, [request.model_copy(update={"new": wanted})])
            yield Finding(Level.PROBLEM, "account-quota", key, words, commands=commands)


def _of_table(table: TablePeak, key: str) -> Iterator[Finding]:
    snapshot, funded, names = table.scene.snapshot, table.funded, (table.scene.table_name,)
    if table.is_idle:
        words = (
            "The table has had no load in the last week outside its peaks, so the factor has nothing to multiply yet. "
            "The guard sizes the peak once there is some. If none will come before it, give the peak in units a second."
        )
        yield Finding(Level.WARNING, Obstacle.NO_USUAL_LOAD, key, words, names)
    elif any(each.obstacle == Obstacle.PEAK_UNKNOWN_TO_HOME for each in funded.blockers):
        home = global_tables.home(snapshot)
        words = f"Only the home can prepare this global table. Deploy the peak in {home} too, and check it there."
        yield Finding(Level.WARNING, Obstacle.PEAK_UNKNOWN_TO_HOME, key, words, names)
    elif funded.blockers:
        sentences = [reason(each, snapshot) for each in funded.blockers]
        sentences += [_key_to_change(each, table) for each in funded.blockers]
        by_hand = _by_hand(table)
        words = text.sentences(*dict.fromkeys(sentences), _warm_warning(by_hand))
        commands = phrases.aws_commands(table.scene, by_hand)
        yield Finding(Level.PROBLEM, funded.blockers[0].code, key, words, names, commands)
    elif why := global_tables.only_reported(snapshot):
        words = f"{reason(Blocker(Obstacle.GLOBAL_TABLE, why=why), snapshot)} Today's settings are enough for the peak."
        yield Finding(Level.WARNING, "cannot-act", key, words, names)
    elif not snapshot.profile.remedies & PEAK_REMEDIES:
        words = f'The profile "{snapshot.profile.name}" prepares for no peak. Today\'s settings are enough for it.'
        yield Finding(Level.WARNING, "cannot-act", key, words, names)
    if warning := _warm_warning(funded.plan.changes):
        yield Finding(Level.WARNING, "prewarm", key, f"The guard will pre-warm. {warning}", names)


def _warm_warning(changes: list[Change]) -> str:
    return phrases.WARM_WARNING if any(change.setting.kind == SettingKind.WARM for change in changes) else ""


def _key_to_change(blocker: Blocker, table: TablePeak) -> str:
    snapshot = table.scene.snapshot
    name = snapshot.profile.name
    is_own = name in snapshot.config.profiles
    where = f"[profiles.{name}]" if is_own else f'a profile that extends "{name}"'
    match blocker:
        case Blocker(obstacle=Obstacle.NOT_IN_PROFILE, remedy=remedy):
            if is_own:
                return f'Add "{remedy}" to the remedies in {where}.'
            return "Give the table a profile that does, under [tables]."
        case Blocker(obstacle=Obstacle.RAISE_CAPPED, cap=Cap.WARM_THROUGHPUT):
            return f'Add "{RemedyName.PREWARM}" to the remedies in {where}.'
        case Blocker(obstacle=Obstacle.RAISE_CAPPED, cap=Cap.RAISE_FACTOR):
            maximums = [
                (each.demand_units, snapshot.table.sides[each.side].maximum) for each in table.funded.plan.floors
            ]
            factor = max(tuning.PEAK_HEADROOM * units / maximum for units, maximum in maximums if maximum)
            return f"Set max_raise_factor = {math.ceil(factor)} in {where}."
        case Blocker(obstacle=Obstacle.NO_SUCH_INDEX):
            return "Change index_reads."
        case _:
            return ""


def _by_hand(table: TablePeak) -> list[Change]:
    """The changes with which a person could serve the demands that are blocked."""
    scene, funded = table.scene, table.funded
    blocked = {member for each in funded.blockers if each.side for member in scene.snapshot.table.group_of(each.side)}
    over_quota = {
        each.side
        for each in funded.blockers
        if each.obstacle == Obstacle.RAISE_CAPPED and each.cap == Cap.ACCOUNT_QUOTA
    }
    # Auto scaling's present capacity may be gone by the peak, and with a cause only its minimum counts.
    causes = {side: Cause.ACCOUNT_QUOTA if side in over_quota else Cause.PROVISIONED_CAPACITY for side in blocked}
    demands = [replace(each, cause=causes[each.side]) for each in funded.plan.floors if each.side in blocked]
    # Each side has its own demand, so none is to be inferred from the present traffic of the others.
    changes = [
        change
        for demand in demands
        for change in recommend.enough_for(scene.snapshot, scene.state, demand)
        if change.setting.side == demand.side or change.setting.kind in QUOTAS
    ]
    return highest_for_each_setting(changes)
