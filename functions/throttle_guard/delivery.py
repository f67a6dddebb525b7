"""Gets notices to people: at once, in a digest during a storm, or later if SNS fails."""

from throttle_guard.aws import topics
from throttle_guard.aws.errors import AwsError, Fault
from throttle_guard.core import schedule
from throttle_guard.core.fleet import STORM_SECONDS, STORM_TABLES, Fleet
from throttle_guard.core.post import Letter, News
from throttle_guard.core.record import Record, Severity
from throttle_guard.core.table import MINUTE
from throttle_guard.guard import Guard, log
from throttle_guard.messages import forms
from throttle_guard.messages.footer import Footer
from throttle_guard.messages.forms import Message

DIGEST_SECONDS = 3 * MINUTE
MOST_WAITING_NOTICES = 40  # keeps the record of a muted table small


def deliver(guard: Guard, record: Record, footer: Footer) -> None:
    """Empty the outbox if a message is due. Dying half-way repeats a message, and never loses one."""
    now, due_at = guard.clock.now(), schedule.message_due_at(record)
    if due_at is None or not guard.topics or (due_at > now and len(record.outbox) < MOST_WAITING_NOTICES):
        return
    for notice in record.outbox:
        guard.ledger.add_history(record.table, notice)
    record.thread = next((notice.incident for notice in record.outbox if notice.event == "throttled"), record.thread)
    news = News(table=record.table, notices=record.outbox)
    _, has_own_message = guard.ledger.update_fleet(lambda fleet: fleet.may_message(record.table, now))
    if has_own_message:
        send(guard, Message(now, guard.account, guard.region, [news], footer, record.thread or record.table))
    else:
        guard.ledger.post(news, record.outbox[0].at)
    record.outbox, record.messaged_at = [], now


def send(guard: Guard, message: Message) -> None:
    for form in guard.topics:
        letter = forms.letter(message, form)
        if _publish(guard, letter):
            guard.ledger.post(letter, message.at)


def _publish(guard: Guard, letter: Letter) -> AwsError | None:
    try:
        topics.publish(guard.aws, guard.topics[letter.format], letter)
    except AwsError as error:
        log.error(
            "A message could not be published", extra={"subject": letter.subject, "error": f"{error} {error.fix}"}
        )
        guard.count("Failures")
        return error
    return None


def send_waiting_mail(guard: Guard, fleet: Fleet, deadline: float) -> None:
    """The timer's part: letters that SNS did not take, and the digest."""
    letters, news = guard.ledger.mail()
    down = set()
    for key, letter in letters.items():
        if letter.format in down or guard.clock.now() > deadline:
            continue
        error = _publish(guard, letter) if letter.format in guard.topics else None
        if error is None:
            guard.ledger.discard_mail(key)
        elif error.fault != Fault.REFUSED:  # one letter that SNS will not take must not hold up the others
            down.add(letter.format)
    if news and guard.clock.now() >= fleet.digested_at + DIGEST_SECONDS - MINUTE / 2:
        _send_digest(guard, news)


def _send_digest(guard: Guard, waiting: dict[str, News]) -> None:
    now = guard.clock.now()
    paging = {news.table for news in waiting.values() if any(n.severity == Severity.PAGE for n in news.notices)}
    keys = sorted(waiting, key=lambda key: (waiting[key].table not in paging, waiting[key].table or "", key))
    footer = [("All that is open", "throttle-guard status"), ("One table in full", "throttle-guard history TABLE")]
    for message in forms.split(Message(now, guard.account, guard.region, [waiting[key] for key in keys], footer)):
        send(guard, message)

    def note_digest(fleet: Fleet) -> None:
        fleet.digested_at = now
        if len({news.table for news in waiting.values()}) > STORM_TABLES:
            fleet.storm_until = now + STORM_SECONDS

    guard.ledger.update_fleet(note_digest)
    for key in keys:
        guard.ledger.discard_mail(key)
