"""What a person is told about a file that cannot be used."""

import tomllib

import pytest
from pydantic import Field

from throttle_guard.inputs import IGNORE_UNKNOWN_KEYS, InputError, Section, Word, suggest, validate


class Step(Section):
    minutes: int


class Drill(Section):
    profile: Word = "observe"
    factor: float = Field(1, ge=1, strict=True)
    steps: tuple[Step, ...] = ()
    is_json: bool = Field(False, alias="json")


def read(toml, **options):
    return validate(Drill, tomllib.loads(toml), "drill.toml", **options)


def complaint(toml):
    with pytest.raises(InputError) as raised:
        read(toml)
    return str(raised.value)


def test_keys_and_words_may_be_in_any_letter_case():
    drill = read('PROFILE = " Full "\nJson = true\n[[Steps]]\nMinutes = 5')

    assert (drill.profile, drill.is_json, drill.steps) == ("full", True, (Step(minutes=5),))


def test_a_key_that_is_given_in_two_letter_cases_is_refused():
    assert '"Factor" is given twice' in complaint("factor = 2\nFactor = 3")


def test_a_misspelt_key_is_refused_with_the_nearest_known_one():
    assert complaint("factr = 2") == 'drill.toml: unknown key "factr"; did you mean "factor"?'


def test_a_word_that_is_like_no_choice_gets_the_whole_list_in_order():
    assert suggest("xyz", {"observe", "full", "off"}) == "use one of full, observe, off"


def test_unknown_keys_can_be_ignored_at_every_depth():
    drill = read("later = 1\n[[steps]]\nminutes = 5\nlater = 1", context=IGNORE_UNKNOWN_KEYS)

    assert drill == Drill(steps=(Step(minutes=5),))


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("steps = [{ minutes = 1 }, {}]", "steps[1].minutes: this key is missing"),
        ('factor = "2"', "factor: give a number without quotes, not '2'"),
        ("factor = 0.5", "factor: Input should be greater than or equal to 1, not 0.5"),
        ("factor = inf", "factor: Input should be a finite number, not inf"),
        ("steps = 5", "steps: give a list, as [1, 2] or under [[double brackets]], not 5"),
        ("steps = [5]", "steps[0]: give keys and values, as { key = 1 } or under [brackets], not 5"),
    ],
)
def test_a_bad_value_is_refused_with_the_file_the_key_and_the_fix(toml, message):
    assert complaint(toml) == f"drill.toml: {message}"


def test_every_fault_has_a_line_of_its_own():
    lines = complaint("factor = 0\nsteps = 5").splitlines()

    assert [line.split(": ")[:2] for line in lines] == [["drill.toml", "factor"], ["drill.toml", "steps"]]


def test_a_very_long_value_does_not_flood_the_message():
    assert len(complaint(f'factor = "{"x" * 1000}"')) < 120
