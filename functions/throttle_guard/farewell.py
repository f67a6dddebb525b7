"""The last message, when the guard is removed: every raise that is still in place, and all that was still unsaid."""

from throttle_guard.aws import topics
from throttle_guard.core import text
from throttle_guard.core.post import News
from throttle_guard.core.record import Notice, Severity
from throttle_guard.guard import Guard
from throttle_guard.messages import forms

MOST_LISTED = 200


def send(guard: Guard) -> None:
    now = guard.clock.now()
    records = [record for entry in guard.ledger.agenda() if (record := guard.ledger.record(entry.table))]
    letters, waiting = guard.ledger.mail()
    left = [f"{record.table}: {text.outstanding(record.outstanding)}" for record in records if record.outstanding]
    listed = left[:MOST_LISTED] + ["`throttle-guard status` lists the rest."] * (len(left) > MOST_LISTED)
    goodbye = Notice(
        at=now,
        event="removed",
        severity=Severity.PAGE if left else Severity.WARNING,
        headline=f"the guard has been removed, leaving {len(left) or 'no'} table(s) with a change in place",
        detail="\n".join(
            ["No table is watched any more. The ledger is kept, and a new deployment takes it up.", *listed]
        ),
        commands=("throttle-guard restore --all",) if left else (),
    )
    unsaid = [
        *waiting.values(),
        *(News(table=record.table, notices=record.outbox) for record in records if record.outbox),
    ]
    messages = [forms.Message(now, guard.account, guard.region, [News(table=None, notices=[goodbye])])]
    messages += forms.split(forms.Message(now, guard.account, guard.region, unsaid))
    for letter in [*(forms.letter(message, form) for message in messages for form in guard.topics), *letters.values()]:
        if letter.format in guard.topics:
            topics.publish(guard.aws, guard.topics[letter.format], letter)
