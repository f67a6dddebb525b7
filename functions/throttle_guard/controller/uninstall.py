"""The last message, when the guard is removed: every raise that is still in place, and every unsent notice.

Nothing could resolve an alert afterwards, so each is resolved now, and one alert about the removal takes their place.
"""

from contextlib import suppress
from dataclasses import dataclass, field

from throttle_guard import names
from throttle_guard.aws.errors import AwsError
from throttle_guard.aws.topics import SnsMessage
from throttle_guard.context import Context, log
from throttle_guard.controller.retry import retrying
from throttle_guard.core.conditions import alerts
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.condition import Alert, Conditions
from throttle_guard.core.model.events import GuardRemoved
from throttle_guard.core.model.state import Notice, TableState
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.notify import formats, pager, publisher
from throttle_guard.notify.message import Message
from throttle_guard.notify.notifier import account_entry

NO_LONGER_FOLLOWED = "throttle-guard was removed, so it no longer follows this."


@dataclass
class _Unfinished:
    """What the guard leaves behind, as far as the ledger could be read."""

    changed: list[TableState] = field(default_factory=list)  # the tables with a change in place
    entries: list[DigestEntry] = field(default_factory=list)  # notices that no message has carried
    sns_messages: list[SnsMessage] = field(default_factory=list)  # messages that SNS or the bus did not accept
    alerts: list[tuple[str | None, Alert]] = field(default_factory=list)  # each with its table
    is_complete: bool = False


def send_last_message(context: Context, deadline: float) -> Alert | None:
    """Send the removal message and all unsent mail. Returns the pager alert about the removal, or None if none opens.

    Reading gets half of the time, so that a slow or broken ledger cannot keep the message from going out.
    """
    now = context.clock.now()
    unfinished = _read(context, (now + deadline) / 2)
    event = GuardRemoved(tuple(unfinished.changed), unfinished.is_complete)
    removal = account_entry(context, [event])
    messages = [Message(now, context.account_id, context.region, [removal])]
    messages += formats.split(Message(now, context.account_id, context.region, unfinished.entries))
    unsent = [each for message in messages for each in publisher.for_each_destination(context, message)]
    alert = None
    if names.PAGER in context.topics:
        alert = _removal_alert(event, removal.notices[0], unfinished)
        unsent += pager.trigger(context, None, alert) if alert else []
        unsent += _resolves(context, unfinished)
    unsent += [message for message in unfinished.sns_messages if message.format in publisher.destinations(context)]
    with suppress(AwsError):  # the loop below logs what is left
        retrying(context.clock, deadline)(_publish, context, unsent, deadline)
    for message in unsent:
        log.error("A last message could not be published", extra={"subject": message.subject, "body": message.body})
    if unfinished.is_complete and context.clock.now() < deadline:  # a failing ledger gets no more of the time
        with suppress(AwsError):
            context.ledger.add_account_history(removal.notices[0])
    return alert


def _removal_alert(event: GuardRemoved, told: Notice, unfinished: _Unfinished) -> Alert | None:
    lasting = [
        f"{table or 'throttle-guard'}: {each.headline}" for table, each in unfinished.alerts if not each.has_ended
    ]
    if not (event.needs_person or lasting):
        return None
    alert = alerts.trigger(Conditions(), event, told)
    if lasting:
        alert.detail = "\n".join([alert.detail, "These alerts are resolved, but may not be over:", *lasting])
    alert.is_triggered = True  # so that a later deployment only resolves the alert
    return alert


def _resolves(context: Context, unfinished: _Unfinished) -> list[SnsMessage]:
    """Resolves for every alert and health alarm. A deleted alarm sends no OK, and a needless resolve is harmless."""
    health = [names.for_a_pager(alarm, context.account_id, context.region) for alarm in names.HEALTH_ALARMS]
    resolves = [
        *(pager.resolve(context, table, alert, NO_LONGER_FOLLOWED) for table, alert in unfinished.alerts),
        *(pager.resolve_alarm(context, alarm, NO_LONGER_FOLLOWED) for alarm in health),
    ]
    return [message for messages in resolves for message in messages]


def note_removal(context: Context, deadline: float, alert: Alert | None = None) -> None:
    """Save the removal in the ledger: its time for the command line, and `alert` for a later deployment to resolve."""

    def note(account: AccountState) -> None:
        account.removed_at = context.clock.now()
        if alert and alert not in account.alerts:
            account.alerts.append(alert)

    try:
        retrying(context.clock, deadline)(context.ledger.update_account, note)
    except Exception:  # whatever is wrong with the ledger, the last message still needs its time to be delivered
        log.exception("The removal could not be noted in the ledger")


def _read(context: Context, deadline: float) -> _Unfinished:
    unfinished = _Unfinished()
    retry = retrying(context.clock, deadline)
    try:
        agenda = retry(context.ledger.agenda)
        # Tables with a change in place come first, in case time runs out.
        for entry in sorted(agenda, key=lambda entry: not entry.outstanding):
            if context.clock.now() >= deadline:
                return unfinished
            state = retry(context.ledger.state, entry.table)
            if state and state.outstanding:
                unfinished.changed.append(state)
            if state and state.outbox:
                unsent = DigestEntry(table=state.table, notices=state.outbox, profile=state.profile, tags=state.tags)
                unfinished.entries.append(unsent)
            if state:
                unfinished.alerts += [(state.table, alert) for alert in state.alerts]
        sns_messages, entries = retry(context.ledger.mail)
        unfinished.sns_messages = list(sns_messages.values())
        unfinished.entries = [*entries.values(), *unfinished.entries]
        if names.PAGER in context.topics:
            unfinished.alerts += [(None, alert) for alert in retry(context.ledger.account).alerts]
        unfinished.is_complete = True
    except Exception:  # whatever is wrong with the ledger, people must still hear that the guard is gone
        log.exception("The ledger could not be read")
    return unfinished


def _publish(context: Context, sns_messages: list[SnsMessage], deadline: float) -> None:
    """Publish each message, and remove it from `sns_messages` if accepted. Raises the first error after trying all."""
    errors = []
    # The bus comes last, since calls to a Region that is down could use up the time.
    for sns_message in sorted(sns_messages, key=lambda each: each.format in names.DETAIL_TYPES):
        if context.clock.now() >= deadline:
            break
        try:
            publisher.deliver(context, sns_message)
            sns_messages.remove(sns_message)
        except AwsError as error:
            errors.append(error)
    if errors:
        raise errors[0]
