"""What a person is asked to run: `approve` with its price, or else the AWS CLI commands for a permanent change."""

from collections.abc import Sequence
from dataclasses import replace

from throttle_guard.core import text
from throttle_guard.core.cost import pricing
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, LIMITS, QUOTAS, SettingKind, Table, is_lower
from throttle_guard.core.plan.approval import USUAL_SECONDS, Approval
from throttle_guard.notify.wording import phrases
from throttle_guard.notify.wording.draft import Draft, Scene

_WARM_IS_PERMANENT = "Warm throughput never falls again, and Terraform has to match it."


def with_approval(draft: Draft, scene: Scene, alternative: Sequence[Change] = ()) -> Draft:
    """Add `approve` and its price to `draft`, if there is anything to approve. `alternative` adds AWS CLI commands."""
    if scene.approval is None:
        return draft
    if _has(SettingKind.WARM, alternative) and not _has(SettingKind.WARM, scene.approval.changes):
        alternative = ()  # a pre-warm cannot be undone, so it is never suggested without its price
        draft = replace(draft, detail=f"{draft.detail} After a raise, the partitions may need a pre-warm too.")
    commands = phrases.command("approve", scene.table_name), *phrases.aws_commands(scene, alternative)
    return replace(draft, offer=offer(scene), commands=commands)


def offer(scene: Scene) -> str:
    """The sentence before `approve`: what it would achieve now, and for how much. Empty if it is not needed."""
    if (needed := scene.approval) is None:
        return ""
    whom = " for all tables" if scene.snapshot.account.paused else ""
    purpose = (f"resume the guard{whom} and " if needed.resumes else "") + _purpose(needed)
    period = " once" if needed.is_paid_once else f" over {text.duration(USUAL_SECONDS)}"
    price = f", for at most {text.usd(needed.most_usd)}{period}" if needed.most_usd >= phrases.LEAST_USD else ""
    warning = _WARM_IS_PERMANENT if raises_warm_throughput(scene.views.owners, needed.changes) else ""
    return text.sentences(warning, f"To {purpose}{price}:")


def _purpose(needed: Approval) -> str:
    kinds = {change.setting.kind for change in needed.changes}
    if not kinds.isdisjoint(QUOTAS):
        return ("raise what the quota allows, and " if needed.relieves else "") + "ask AWS for a higher quota"
    if SettingKind.MODE in kinds:
        return "switch to on-demand while the bursts last"
    if not kinds.isdisjoint(LIMITS):
        return "serve this load"
    if SettingKind.WARM in kinds:
        return "pre-warm the table"
    return "find the hot keys" if SettingKind.INSIGHTS in kinds else "keep the raise"


def raises_warm_throughput(owners: Table, changes: Sequence[Change]) -> bool:
    """Whether `changes` raise warm throughput: by a pre-warm, or by capacity above any that the owner could reach."""
    for change in changes:
        if change.setting.kind in (SettingKind.CAPACITY, SettingKind.SCALING_MIN):
            side = change.setting.side
            reached = max(owners.sides[side].warm, owners.sides[side].max or 0, INITIAL_WARM_UNITS[side.direction])
            if is_lower(reached, change.new):
                return True
    return _has(SettingKind.WARM, changes)


def by_hand(draft: Draft, scene: Scene, changes: Sequence[Change]) -> Draft:
    """Add the AWS CLI commands for a permanent change to `draft`, for when `approve` cannot help."""
    if not (commands := phrases.aws_commands(scene, changes)):
        return replace(draft, detail=f"{draft.detail} To serve this load, change the {phrases.some_of(changes)}.")
    warm = {each.setting.side: int(each.new or 0) for each in changes if each.setting.kind == SettingKind.WARM}
    prices, table = scene.snapshot.config.prices, scene.views.intended
    one_off_usd = sum(pricing.prewarm_usd(prices, table, side, units) for side, units in warm.items())
    is_a_cut = any(is_lower(change.new, change.old) for change in changes)
    lead = text.sentences(
        "The guard's temporary raise is more than the load needs." if is_a_cut else "",
        f"{_WARM_IS_PERMANENT} Raising it costs about {text.usd(one_off_usd)}." if warm else "",
        "To serve this load permanently, outside any budget:",
    )
    return replace(draft, offer=lead, commands=commands)


def _has(kind: SettingKind, changes: Sequence[Change]) -> bool:
    return any(change.setting.kind == kind for change in changes)
