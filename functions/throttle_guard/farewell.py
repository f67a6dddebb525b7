"""The last message, when the guard is removed: every raise that is still in place, and all that was still unsaid."""

from contextlib import suppress
from dataclasses import dataclass, field

from throttle_guard.aws import topics
from throttle_guard.aws.errors import AwsError
from throttle_guard.core import text
from throttle_guard.core.post import Letter, News
from throttle_guard.core.record import Notice, Severity
from throttle_guard.guard import Guard, log
from throttle_guard.messages import forms
from throttle_guard.retry import retrying

MOST_LISTED = 200


@dataclass
class _Unfinished:
    """What the guard leaves behind, as far as the ledger could be read."""

    changes: list[str] = field(default_factory=list)  # a line for each table
    news: list[News] = field(default_factory=list)
    letters: list[Letter] = field(default_factory=list)
    is_complete: bool = False


def send(guard: Guard, deadline: float) -> None:
    """Reading gets half of the time, so that a slow or broken ledger cannot keep the message from going out."""
    now = guard.clock.now()
    unfinished = _read(guard, (now + deadline) / 2)
    goodbye = News(table=None, notices=[_goodbye(unfinished, now)])
    messages = [forms.Message(now, guard.account, guard.region, [goodbye])]
    messages += forms.split(forms.Message(now, guard.account, guard.region, unfinished.news))
    letters = [forms.letter(message, form) for message in messages for form in guard.topics]
    letters += [letter for letter in unfinished.letters if letter.format in guard.topics]
    with suppress(AwsError):  # the loop below logs what is left
        retrying(guard.clock, deadline)(_publish, guard, letters, deadline)
    for letter in letters:
        log.error("A last message could not be published", extra={"subject": letter.subject, "body": letter.body})


def _read(guard: Guard, deadline: float) -> _Unfinished:
    unfinished = _Unfinished()
    retry = retrying(guard.clock, deadline)
    try:
        agenda = retry(guard.ledger.agenda)
        # Tables with a change in place come first, in case time runs out.
        for entry in sorted(agenda, key=lambda entry: not entry.outstanding):
            if guard.clock.now() >= deadline:
                return unfinished
            record = retry(guard.ledger.record, entry.table)
            if record and record.outstanding:
                unfinished.changes.append(f"{record.table}: {text.outstanding(record.outstanding)}")
            if record and record.outbox:
                unfinished.news.append(News(table=record.table, notices=record.outbox))
        letters, news = retry(guard.ledger.mail)
        unfinished.letters = list(letters.values())
        unfinished.news = [*news.values(), *unfinished.news]
        unfinished.is_complete = True
    except Exception:  # whatever is wrong with the ledger, people must still hear that the guard is gone
        log.exception("The ledger could not be read")
    return unfinished


def _goodbye(unfinished: _Unfinished, now: float) -> Notice:
    changes = unfinished.changes
    lines = ["No table is watched any more. The ledger is kept, and a new deployment takes it up."]
    lines += changes[:MOST_LISTED]
    if len(changes) > MOST_LISTED:
        lines.append("`throttle-guard status` lists the rest.")
    if unfinished.is_complete:
        headline = f"the guard has been removed, leaving {len(changes) or 'no'} table(s) with a change in place"
    else:
        headline = "the guard has been removed, and may have left changes in place"
        lines.append("The ledger could not be read in full. `throttle-guard status` lists every change in place.")
    needs_a_person = bool(changes) or not unfinished.is_complete
    return Notice(
        at=now,
        event="removed",
        severity=Severity.PAGE if needs_a_person else Severity.WARNING,
        headline=headline,
        detail="\n".join(lines),
        commands=("throttle-guard restore --all",) if needs_a_person else (),
    )


def _publish(guard: Guard, letters: list[Letter], deadline: float) -> None:
    """Remove from `letters` each one that SNS takes. An error is raised only once the others have had their turn."""
    errors = []
    for letter in list(letters):
        if guard.clock.now() >= deadline:
            break
        try:
            topics.publish(guard.aws, guard.topics[letter.format], letter)
            letters.remove(letter)
        except AwsError as error:
            errors.append(error)
    if errors:
        raise errors[0]
