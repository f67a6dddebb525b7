"""The wording of changes: the guard's own, and other people's."""

from throttle_guard.core import remedies, settings, text
from throttle_guard.core.cost import pricing
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Change, Fault, Motive
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Incident
from throttle_guard.core.model.table import MODE, Mode, SettingKind, is_lower
from throttle_guard.core.regions import global_tables
from throttle_guard.notify import labels
from throttle_guard.notify.wording import offers, phrases
from throttle_guard.notify.wording.draft import Draft, Scene

_WHY_GIVEN_BACK = {
    Motive.QUIET: "Your settings are enough for the load again.",
    Motive.BUDGET: "The budget allows no more.",
    Motive.REQUEST: "A person asked for it.",
    Motive.BEFORE_SWITCH: "The table is about to switch to on-demand, where that could not be restored.",
}
_SWITCH_HAZARDS = (
    "Reserved capacity is still owed meanwhile, and a bulk job that reads the capacity mode may now run at full speed."
)


def made(event: events.ChangeMade, scene: Scene) -> Draft:
    call, first = event.call, event.call[0]
    why = _WHY_GIVEN_BACK.get(first.motive)
    if first.setting.kind == SettingKind.INSIGHTS and first.motive == Motive.QUIET:
        why = "The throttling is over, so there are no more keys to find."
    notes = [why, *dict.fromkeys(change.reason for change in call)]
    if event.name == EventName.QUOTA_REQUESTED:
        headline = f"asked for a higher {labels.setting(first.setting)}: {text.value(first.new)}"
        notes.append("AWS usually answers in a day or two, and the throttling may go on until then.")
    elif first.setting == MODE:
        headline = f"switched to {first.new}"
        notes += [f"It set the {labels.changes(call[1:])}.", _SWITCH_HAZARDS if first.new == Mode.ON_DEMAND else None]
    elif first.is_giving_back:
        headline = f"{event.name} the {labels.changes(call)}"
    else:
        headline = f"{'raised' if is_lower(first.old, first.new) else 'set'} the {labels.changes(call)}"
    if scene.snapshot.table.is_global and first.setting.kind in global_tables.SHARED:
        notes.append(f"It holds in {', '.join(replica.region for replica in scene.snapshot.table.replicas)} too.")
    if first.setting.kind == SettingKind.WARM:
        usd = text.usd(sum(change.one_off_usd for change in call))
        notes += [f"It costs about {usd}, once, and takes minutes.", phrases.WARM_WARNING]
    return Draft(headline, text.sentences(*notes), incident=_incident_of(first, scene), changes=call)


def _incident_of(change: Change, scene: Scene) -> Incident | None:
    return scene.state.incident(change.setting.side) if change.setting.direction else None


def not_in_effect(event: events.ChangeNotInEffect, scene: Scene) -> Draft:
    return Draft(
        f"a change to the {labels.setting(event.change.setting)} is not in effect",
        f"AWS never answered a request to make it {text.value(event.change.new)}, and it is not that now.",
        changes=(event.change,),
    )


def failed(event: events.ChangeFailed, scene: Scene) -> Draft:
    call, incident, profile = list(event.call), event.unhelped, scene.snapshot.profile
    headline = f"could not {'restore' if call[0].is_giving_back else 'change'} the {phrases.some_of(call)}"
    detail = f"{text.failure(event.failure)} The guard keeps trying."
    if incident is not None:
        draft = Draft(headline, f"{phrases.outage(scene, incident)} {detail}", incident=incident)
        return offers.by_hand(draft, scene, phrases.enough_for(scene, incident) or call)
    if call[0].is_giving_back and event.failure.fault == Fault.DENIED:
        if not any(settings.rules_for(call[0].setting).api in remedies.apis(each) for each in profile.remedies):
            detail = f'The profile "{profile.name}" gives the guard no right to. {event.failure.message}.'
        commands = (phrases.command("restore", scene.table_name), *phrases.aws_commands(scene, call))
        return Draft(headline, detail, commands, offer="To put it back with your own rights:")
    return Draft(headline, detail, phrases.aws_commands(scene, call), _incident_of(call[0], scene))


def quota_request_open(event: events.QuotaRequestOpen, scene: Scene) -> Draft:
    return Draft(f"a request for a higher {labels.setting(event.change.setting)} is open", changes=(event.change,))


def insights_failed(event: events.InsightsFailed, scene: Scene) -> Draft:
    detail = "The Region may have reached its limit of 100 Contributor Insights rules."
    return Draft("Contributor Insights could not be turned on", detail)


def person_changed(event: events.PersonChanged, scene: Scene) -> Draft:
    who, what = ("your schedule", f"The scheduled action {event.action.name}") if event.action else ("someone", "It")
    return Draft(
        f"{who} set the {labels.setting(event.setting)} to {text.value(event.new_value)}",
        f"{what} replaces the guard's {text.value(event.guards_value)}. That is the value to go back to from now on.",
    )


def person_lowered(event: events.PersonLowered, scene: Scene) -> Draft:
    values = f"from {text.value(event.guards_value)} to {text.value(event.new_value)}"
    detail = "A deploy may have done it by accident. The guard leaves it alone until the incident ends."
    draft = Draft(
        f"someone lowered the {labels.setting(event.setting)} {values}",
        text.sentences(detail, phrases.expected_loss(scene)),
        (phrases.command("resume", scene.table_name),),
        offer="To let the guard raise it again:",
    )
    return offers.with_approval(draft, scene) if scene.approval and scene.approval.relieves else draft


def figure_came_back(event: events.FigureCameBack, scene: Scene) -> Draft:
    figure, prices, table = event.figure, scene.snapshot.config.prices, scene.snapshot.table
    earlier = table.with_values({figure.setting: figure.owners_value})
    usd = pricing.HOURS_IN_A_MONTH * pricing.extra_at_full_use(prices, table, earlier, scene.state.shares)
    is_owed = figure.setting.kind in (SettingKind.CAPACITY, SettingKind.SCALING_MIN)
    back = Change(setting=figure.setting, old=figure.value, new=figure.owners_value, motive=Motive.REQUEST)
    return Draft(
        f"someone set the {labels.setting(figure.setting)} back to the guard's {figure.value:,}",
        f"The guard gave that raise back at {text.when(figure.at, scene.now)}. A backup tool may have noted it, and "
        f"put it back. It now counts as yours, in no budget, and costs {'' if is_owed else 'up to '}{text.usd(usd)} a "
        f"month more than your earlier {figure.owners_value:,}.",
        phrases.aws_commands(scene, [back]),
    )


def deleted_while_raised(event: events.DeletedWhileRaised, scene: Scene) -> Draft:
    name, value, owners = labels.setting(event.setting), text.value(event.guards_value), text.value(event.owners_value)
    detail = f"The table or index was deleted while its {name} was {value}, in place of {owners}."
    if event.left_in:
        detail += (
            f" If the table lives on in {' or '.join(event.left_in)}, it keeps that maximum until you set it back."
        )
    elif event.is_left_behind:
        detail += " Its scaling target outlives it, and would apply to a successor of the same name."
    return Draft(f"the {name} cannot be restored", detail)
