"""Plays ordinary tables, drawn by seed, and judges the guard by the rules."""

from tests.seeds import Judge, only_in_the_soak, with_a_few_seeds, with_and_without_the_hook
from tests.survey.outcome import play
from tests.survey.rules import RULES
from tests.survey.tables import draw_table

SURVEY = Judge(draw_table, play, RULES)


@with_and_without_the_hook
@with_a_few_seeds(6)
def test_the_guard_keeps_to_every_rule(seed, controller):
    assert SURVEY.rules_broken_on(seed, controller) == [], SURVEY.help


@only_in_the_soak
def test_the_guard_keeps_to_every_rule_on_nearly_every_table():
    SURVEY.check_nearly_every_seed(runs_per_seed=4)


def test_a_printed_scenario_file_is_the_scenario_that_is_played(tmp_path):
    SURVEY.check_printed_files(tmp_path)
