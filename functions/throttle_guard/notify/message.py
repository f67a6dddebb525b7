"""The notices that are sent together, and what follows from them in any format: a title, a severity, a link."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlencode

from throttle_guard.core import text
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.core.model.table import MODE
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.notify.wording import phrases
from throttle_guard.notify.wording.footer import Footer

# The latest of these says how an incident stands now.
_DEVELOPMENTS = (EventName.REDIAGNOSED, EventName.RECOVERED, EventName.RESTORED)
_CHANGES = (EventName.RAISED, EventName.SWITCHED, EventName.TRIMMED, EventName.RESTORED)


@dataclass(frozen=True)
class Message:
    at: float
    account: str
    region: str
    entries: list[DigestEntry]  # about several tables in a digest
    footer: Footer = field(default_factory=list)
    thread: str | None = None  # messages with the same thread are shown together in chat
    label: str | None = None  # the owner's name for the account
    config_hash: str | None = None
    is_page: bool = False  # if so, the text shows only the page notices, which cover the message's other notices

    @property
    def table(self) -> str | None:
        return self.entries[0].table if len({entry.table for entry in self.entries}) == 1 else None

    @property
    def profile(self) -> str | None:
        return (self.entries[-1].profile or None) if self.table else None

    @property
    def latest_entries(self) -> dict[str | None, DigestEntry]:
        """The latest entry for each table. A digest may have several entries for the same table."""
        return {entry.table: entry for entry in self.entries}

    @property
    def tags(self) -> dict[str, str]:
        """The tags that all the message's tables share, so that a digest about one team's tables reaches that team."""
        first, *others = [entry.tags for entry in self.latest_entries.values()]
        return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}

    @property
    def is_digest(self) -> bool:
        return len({entry.table for entry in self.entries}) > 1

    @property
    def notices(self) -> list[Notice]:
        return [notice for entry in self.entries for notice in entry.notices]

    @property
    def pages(self) -> list[Notice]:
        return [notice for notice in self.notices if notice.severity == Severity.PAGE]

    @property
    def lead(self) -> Notice:
        """The notice that gives the title and event: a new incident, a page, a mode change, or the latest news."""
        paged = {notice.incident for notice in self.notices if notice.severity == Severity.PAGE}

        def rank(notice: Notice) -> tuple[float, ...]:
            is_new_incident = notice.event == EventName.THROTTLED
            changes_the_mode = any(change.setting == MODE for change in notice.changes)
            return (
                not notice.can_wait,  # such a notice may be hours old, and is only sent along with the news
                is_new_incident,
                notice.severity == Severity.PAGE or (is_new_incident and notice.incident in paged),
                notice.event == EventName.BUDGET_ENDED,
                notice.at if changes_the_mode else 0,
                notice.at if notice.event in _DEVELOPMENTS else 0,
                _severity_rank(notice),
            )

        return max(self.notices, key=rank)

    @property
    def severity(self) -> Severity:
        return max(self.notices, key=_severity_rank).severity

    @property
    def event(self) -> str:
        return "digest" if self.is_digest else self.lead.event

    @property
    def title(self) -> str:
        if self.is_digest:
            paged = {entry.table for entry in self.entries if entry.has_page}
            return f"news of {len({entry.table for entry in self.entries})} tables, {len(paged)} needing a person"
        if self.is_page:
            return f"{self.table}: {self.pages[0].headline}"
        news = [notice for notice in self.notices if not notice.can_wait]
        changed = [_change_summary(notice) for notice in news if notice.event in _CHANGES and not self.lead.changes]
        return f"{self.table or 'throttle-guard'}: " + "; ".join([self.lead.headline, *changed[-1:]])

    @property
    def link(self) -> str:
        domain = {"cn-": "amazonaws.cn", "us-gov-": "amazonaws-us-gov.com"}
        host = next((host for prefix, host in domain.items() if self.region.startswith(prefix)), "aws.amazon.com")
        page = "table?" + urlencode({"name": self.table, "tab": "monitoring"}) if self.table else "tables"
        return f"https://console.{host}/dynamodbv2/home?region={self.region}#{page}"

    @property
    def place(self) -> str:
        return f"Account {self.account}, {self.region}" + (f", table {self.table}" if self.table else "")

    def command(self, command: str) -> str:
        """Add the Region to a `throttle-guard` command. Any other text is returned as it is."""
        start, dashes, name = command.partition(" -- ")
        return f"{start} --region {self.region}{dashes}{name}" if phrases.is_guard_command(command) else command

    def commands(self, commands: Sequence[str]) -> list[str]:
        """The lines that show `commands`: the guard's own first, and then any `aws` commands as the alternative."""
        own = [f"    {self.command(each)}" for each in commands if phrases.is_guard_command(each)]
        others = [f"    {each}" for each in commands if not phrases.is_guard_command(each)]
        otherwise = "Or, permanently and outside any budget:" if phrases.asks_approval(commands) else "Or:"
        return [*own, otherwise, *others] if own and others else [*own, *others]


def direction_of(notice: Notice) -> str | None:
    """The direction of the notice's incident, whose ID ends in `/<direction>/<time>`. None if there is no incident."""
    return notice.incident.split("/")[-2] if notice.incident else None


def _change_summary(notice: Notice) -> str:
    first = notice.changes[0]
    return " ".join(filter(None, (first.setting.index, first.setting.key, "now", text.value(first.new))))


def _severity_rank(notice: Notice) -> int:
    return list(Severity).index(notice.severity)
