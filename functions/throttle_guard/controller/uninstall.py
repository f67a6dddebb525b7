"""The last message, when the guard is removed: every raise that is still in place, and every unsent notice."""

from contextlib import suppress
from dataclasses import dataclass, field

from throttle_guard.aws import topics
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context, log
from throttle_guard.controller.retry import retrying
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.events import GuardRemoved
from throttle_guard.core.model.mail import DigestEntry, SnsMessage
from throttle_guard.core.model.state import TableState
from throttle_guard.notify import formats
from throttle_guard.notify.recorder import account_entry


@dataclass
class _Unfinished:
    """What the guard leaves behind, as far as the ledger could be read."""

    changed: list[TableState] = field(default_factory=list)  # the tables with a change in place
    entries: list[DigestEntry] = field(default_factory=list)  # notices that no message has carried
    sns_messages: list[SnsMessage] = field(default_factory=list)  # messages that SNS did not take
    is_complete: bool = False


def send_last_message(context: Context, deadline: float) -> None:
    """Reading gets half of the time, so that a slow or broken ledger cannot keep the message from going out."""
    now = context.clock.now()
    unfinished = _read(context, (now + deadline) / 2)
    removal = account_entry(context, [GuardRemoved(tuple(unfinished.changed), unfinished.is_complete)])
    messages = [formats.Message(now, context.account_id, context.region, [removal])]
    messages += formats.split(formats.Message(now, context.account_id, context.region, unfinished.entries))
    unsent = [formats.for_sns(message, topic_format) for message in messages for topic_format in context.topics]
    unsent += [message for message in unfinished.sns_messages if message.format in context.topics]
    with suppress(AwsError):  # the loop below logs what is left
        retrying(context.clock, deadline)(_publish, context, unsent, deadline)
    for message in unsent:
        log.error("A last message could not be published", extra={"subject": message.subject, "body": message.body})


def note_removal(context: Context, deadline: float) -> None:
    """The ledger outlives the stack, so this is how the command line learns that the guard is gone."""

    def note(account: AccountState) -> None:
        account.removed_at = context.clock.now()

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
                unfinished.entries.append(DigestEntry(table=state.table, notices=state.outbox))
        sns_messages, entries = retry(context.ledger.mail)
        unfinished.sns_messages = list(sns_messages.values())
        unfinished.entries = [*entries.values(), *unfinished.entries]
        unfinished.is_complete = True
    except Exception:  # whatever is wrong with the ledger, people must still hear that the guard is gone
        log.exception("The ledger could not be read")
    return unfinished


def _publish(context: Context, sns_messages: list[SnsMessage], deadline: float) -> None:
    """Remove from `sns_messages` each one that SNS takes. Raises only once all have had their turn."""
    errors = []
    for sns_message in list(sns_messages):
        if context.clock.now() >= deadline:
            break
        try:
            topics.publish(context.aws, context.topics[sns_message.format], sns_message)
            sns_messages.remove(sns_message)
        except AwsError as error:
            errors.append(error)
    if errors:
        raise errors[0]
