"""News that waits for a digest."""

import pytest

from tests.core.builders import NOW
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.ledger.documents import DigestEntry


@pytest.mark.parametrize(
    ("severities", "has_page"),
    [([], False), ([Severity.INFO, Severity.WARNING], False), ([Severity.INFO, Severity.PAGE], True)],
)
def test_one_page_among_a_tables_notices_makes_its_entry_a_page(severities, has_page):
    notices = [Notice(at=NOW, event="refused", severity=severity, headline="Some news") for severity in severities]

    assert DigestEntry(table="orders", notices=notices).has_page is has_page
