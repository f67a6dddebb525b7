"""Which of AWS's errors are worth waiting out."""

from throttle_guard.core.model.change import Fault


def test_only_a_lost_answer_a_passing_error_and_a_daily_allowance_pass_by_themselves():
    assert {fault for fault in Fault if fault.passes_by_itself} == {Fault.UNKNOWN, Fault.PASSING, Fault.LATER}
