"""The causes that each remedy helps with, and what follows from the settings that each one changes."""

import pytest

from throttle_guard.core import remedies
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Cause
from throttle_guard.core.settings import Api

HELPS = {
    Cause.ON_DEMAND_MAXIMUM: {RemedyName.RAISE_MAXIMUM},
    Cause.PROVISIONED_CAPACITY: {RemedyName.RAISE_CAPACITY},
    Cause.AUTO_SCALING_LAG: {RemedyName.RAISE_CAPACITY, RemedyName.SWITCH_MODE},
    Cause.AUTO_SCALING_MAXIMUM: {RemedyName.RAISE_CAPACITY},
    Cause.AUTO_SCALING_BLOCKED: set(),
    Cause.MICRO_BURST: {RemedyName.RAISE_CAPACITY, RemedyName.SWITCH_MODE},
    Cause.COLD_PARTITIONS: {RemedyName.PREWARM, RemedyName.RAISE_CAPACITY},
    Cause.HOT_KEY: {RemedyName.FIND_HOT_KEYS},
    Cause.TABLE_QUOTA: {RemedyName.REQUEST_QUOTA},
    Cause.ACCOUNT_QUOTA: {RemedyName.REQUEST_QUOTA},
    Cause.UNKNOWN: set(),
}


@pytest.mark.parametrize("cause", Cause)
def test_each_cause_has_its_documented_remedies(cause):
    assert remedies.for_cause(cause) == HELPS[cause]


def test_only_quota_requests_and_the_search_for_hot_keys_are_outside_the_budgets():
    assert {RemedyName.REQUEST_QUOTA, RemedyName.FIND_HOT_KEYS} == remedies.FREE


def test_each_remedy_needs_the_right_to_make_only_its_own_calls():
    assert {name: remedies.apis(name) for name in RemedyName} == {
        RemedyName.RAISE_MAXIMUM: {Api.UPDATE_TABLE},
        RemedyName.RAISE_CAPACITY: {Api.UPDATE_TABLE, Api.REGISTER_SCALABLE_TARGET},
        RemedyName.PREWARM: {Api.UPDATE_TABLE},
        RemedyName.SWITCH_MODE: {Api.UPDATE_TABLE},
        RemedyName.REQUEST_QUOTA: {Api.REQUEST_QUOTA_INCREASE},
        RemedyName.FIND_HOT_KEYS: {Api.UPDATE_CONTRIBUTOR_INSIGHTS},
    }
