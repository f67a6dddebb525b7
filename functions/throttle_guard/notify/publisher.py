"""Sends messages to the topics and the central bus: at once, as a digest, or later if a destination fails."""

from dataclasses import replace

from throttle_guard import names
from throttle_guard.aws import event_bus, topics
from throttle_guard.aws.errors import AwsError
from throttle_guard.aws.topics import SnsMessage
from throttle_guard.context import Context, log
from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.change import Fault
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.notify import formats, pages
from throttle_guard.notify.message import Message

ALERT_FORMATS = (names.PAGER, names.BUS_ALERT)
DIGEST_SECONDS = 2.5 * MINUTE  # so every third run of the timer
DIGEST_FOOTER = [("All that is open", "throttle-guard status"), ("One table in full", "throttle-guard history TABLE")]


def destinations(context: Context) -> dict[str, str]:
    """The ARN of the topic or bus that takes each format."""
    return {**context.topics, **(dict.fromkeys(names.DETAIL_TYPES, context.event_bus) if context.event_bus else {})}


def for_each_destination(context: Context, message: Message) -> list[SnsMessage]:
    """`message` in the format of each destination, except the destinations that take only pager alerts."""
    message = replace(message, label=context.config.notify.label, config_hash=context.config_hash)
    return [formats.for_sns(message, each) for each in destinations(context) if each not in ALERT_FORMATS]


def send(context: Context, message: Message) -> None:
    """Publish `message`. Whatever a destination does not accept waits in the ledger for the timer."""
    for part in pages.split_into_pages(message):
        for sns_message in for_each_destination(context, part):
            error = publish(context, sns_message)
            if error:
                context.ledger.add_mail(sns_message, message.at)


def deliver(context: Context, message: SnsMessage) -> None:
    """Hand `message` to its topic or to the bus, or raise AwsError."""
    arn = destinations(context)[message.format]
    if message.format in names.DETAIL_TYPES:
        event_bus.put(context.aws, arn, names.DETAIL_TYPES[message.format], message.body)
    else:
        topics.publish(context.aws, arn, message)


def publish(context: Context, message: SnsMessage) -> AwsError | None:
    """Like `deliver`, but logs and returns the error. Returns None if the message was accepted."""
    try:
        deliver(context, message)
    except AwsError as error:
        log.error("A message could not be published", extra={"subject": message.subject, "error": error.explanation})
        context.count("Failures")
        return error
    return None


def send_waiting_mail(context: Context, account: AccountState, deadline: float) -> None:
    """Retry the messages that were not accepted, and send the digest if it is due. The timer calls this."""
    unsent, entries = context.ledger.mail()
    failing_formats = set()
    for key, message in unsent.items():
        if message.format in failing_formats or context.clock.now() > deadline:
            continue
        # A message for a destination that the stack no longer has is discarded unsent.
        error = publish(context, message) if message.format in destinations(context) else None
        if error is None:
            context.ledger.discard_mail(key)
        elif error.fault != Fault.REFUSED:  # a refusal concerns one message, and any other error its destination
            failing_formats.add(message.format)
    if entries and context.clock.now() >= account.digested_at + DIGEST_SECONDS:
        _send_digest(context, entries)


def _send_digest(context: Context, entries: dict[str, DigestEntry]) -> None:
    now = context.clock.now()
    paged = {entry.table for entry in entries.values() if entry.has_page}
    # Tables that need a person come first. Within a table, the keys are in order of time.
    keys = sorted(entries, key=lambda key: (entries[key].table not in paged, entries[key].table or "", key))
    digest = Message(now, context.account_id, context.region, [entries[key] for key in keys], DIGEST_FOOTER)
    for message in formats.split(digest):
        send(context, message)

    def note_digest(account: AccountState) -> None:
        account.digested_at = now
        if len({entry.table for entry in entries.values()}) > tuning.STORM_TABLES:
            account.storm_until = now + tuning.STORM_SECONDS

    context.ledger.update_account(note_digest)
    for key in keys:
        context.ledger.discard_mail(key)
