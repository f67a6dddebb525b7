"""The hook and the guard's parser, against the schema and the vectors in contract/."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.client.vectors import SCHEMA, VECTORS, play
from tests.infra.events import event
from tests.infra.template import ACCOUNT, REGION
from throttle_guard.client import DETAIL_TYPE, SOURCE
from throttle_guard.handlers.events import ForeignEventError, parse

PAGES = sorted((Path(__file__).parents[2] / "contract").glob("*.md"))
VALIDATOR = Draft202012Validator(SCHEMA)
SIDE = {"index": None, "direction": "write"}
THROTTLES = SIDE | {"reason": None, "start": 0, "seconds": 2, "requests": 5, "units": 1}
LOAD = SIDE | {"since": 0, "units_per_second": 8, "previous_units_per_second": 2}
REPORT = {"version": 1, "sender": "a", "table": "orders", "throttles": [THROTTLES], "load": [LOAD]}
MISSING = object()
ODD_VALUES = [MISSING, None, -1, 0, 2, 1e10, 1e13, "read", "x", "no spaces", "x" * 65, "x" * 256, [], {}]


def parsed(detail, now=2):
    return parse(event(SOURCE, DETAIL_TYPE, detail), ACCOUNT, REGION, now)


def is_understood(detail):
    try:
        parsed(detail)
    except ForeignEventError:
        return False
    return True


def variants(document):
    for name in [*document, "added_later"]:
        for value in ODD_VALUES:
            yield {key: each for key, each in (document | {name: value}).items() if each is not MISSING}


def test_the_schema_is_one():
    assert list(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(SCHEMA)) == []


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_the_hook_makes_the_reports_of_each_vector_and_the_guard_reads_them(vector):
    assert play(vector) == vector["reports"]
    for report in vector["reports"]:
        detail = report["detail"]
        assert VALIDATOR.is_valid(detail)
        signal = parsed(detail, report["at"])[detail["table"]]
        assert (len(signal.reports), len(signal.load)) == (len(detail["throttles"]), len(detail.get("load", ())))


def test_the_guard_takes_what_the_schema_allows_and_nothing_else():
    details = [
        *variants(REPORT),
        *variants(REPORT | {"load": None}),
        *(REPORT | {"throttles": [each]} for each in variants(THROTTLES)),
        *(REPORT | {"load": [each]} for each in variants(LOAD)),
        *(REPORT | {name: REPORT[name] * count} for name in ("throttles", "load") for count in (200, 201)),
    ]
    assert [detail for detail in details if is_understood(detail) != VALIDATOR.is_valid(detail)] == []
    assert {is_understood(detail) for detail in details} == {True, False}


def test_a_field_that_is_null_may_be_left_out():
    def without_nulls(entry):
        return {name: value for name, value in entry.items() if value is not None}

    terse = REPORT | {"throttles": [without_nulls(THROTTLES)], "load": [without_nulls(LOAD)]}
    assert parsed(terse) == parsed(REPORT)
    for name in ("throttles", "load"):
        null = REPORT | {name: None}
        assert parsed(without_nulls(null)) == parsed(null) == parsed(REPORT | {name: []}) != {}


def test_the_contracts_examples_are_reports_that_the_guard_reads():
    text = "".join(page.read_text() for page in PAGES)
    examples = [json.loads(each) for each in re.findall(r"```json\n(.+?)```", text, re.DOTALL)]

    assert [VALIDATOR.is_valid(each) and [*parsed(each, now=1798808410)] for each in examples] == [["orders"]] * 2


@pytest.mark.parametrize("number", [float("nan"), float("inf")])
def test_a_rate_that_is_no_number_is_refused(number):
    assert not is_understood(REPORT | {"load": [LOAD | {"units_per_second": number}]})
