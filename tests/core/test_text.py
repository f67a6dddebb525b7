"""Numbers and times in messages."""

import pytest

from tests.core.builders import NOW
from throttle_guard.core import text
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Failure, Fault
from throttle_guard.core.model.table import Mode


def test_missing_sentences_leave_no_gaps():
    assert text.sentences("One.", None, "", "Two.") == "One. Two."


def test_a_failure_has_the_words_of_aws_and_then_the_fix():
    assert text.failure(Failure(Fault.DENIED, "Not authorized", "Allow it.")) == "Not authorized. Allow it."
    assert text.failure(Failure(Fault.PASSING, "Rate exceeded")) == "Rate exceeded."


def test_metrics_that_were_never_read_are_not_blamed_on_aws():
    assert "not asked for" in text.failure(None)


def test_money_has_cents_and_separators():
    assert (text.usd(1234.5), text.usd(0)) == ("$1,234.50", "$0.00")


@pytest.mark.parametrize(("share", "shown"), [(0.009, "under 1%"), (0.01, "1%"), (0.456, "46%"), (1, "100%")])
def test_a_small_loss_is_never_shown_as_none(share, shown):
    assert text.percent(share) == shown


@pytest.mark.parametrize(
    ("moment", "shown"),
    [
        (NOW - 12 * HOUR, "00:00 UTC"),
        (NOW + 12 * HOUR - MINUTE, "23:59 UTC"),
        (NOW + 12 * HOUR, "2027-01-05 00:00 UTC"),
        (NOW - 12 * HOUR - MINUTE, "2027-01-03 23:59 UTC"),
    ],
)
def test_a_time_has_its_date_unless_it_is_today_in_utc(moment, shown):
    assert text.when(moment, NOW) == shown


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [
        (5, "1 minute"),
        (MINUTE, "1 minute"),
        (2 * MINUTE - 10, "2 minutes"),
        (3 * HOUR - MINUTE, "179 minutes"),
        (3 * HOUR, "3 hours"),
        (24 * HOUR - 10 * MINUTE, "24 hours"),
    ],
)
def test_a_duration_is_in_minutes_until_three_hours(seconds, shown):
    assert text.duration(seconds) == shown


@pytest.mark.parametrize(
    ("value", "shown"), [(12000, "12,000"), (0, "0"), (None, "none"), (Mode.ON_DEMAND, "on-demand")]
)
def test_a_value_is_a_number_a_mode_or_none(value, shown):
    assert text.value(value) == shown
