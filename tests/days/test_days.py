"""Plays days with loads of many levels, drawn by seed, and judges the guard by the rules."""

from tests.days.days import draw_day
from tests.days.outcome import play
from tests.days.rules import RULES
from tests.seeds import Judge, only_in_the_soak, with_a_few_seeds, with_and_without_the_hook

DAYS = Judge(draw_day, play, RULES)


@with_and_without_the_hook
@with_a_few_seeds(3)
def test_the_guard_keeps_to_every_rule(seed, controller):
    assert DAYS.rules_broken_on(seed, controller) == [], DAYS.help


@only_in_the_soak
def test_the_guard_keeps_to_every_rule_on_nearly_every_day():
    DAYS.check_nearly_every_seed(runs_per_seed=10)


def test_a_printed_scenario_file_is_the_scenario_that_is_played(tmp_path):
    DAYS.check_printed_files(tmp_path)
