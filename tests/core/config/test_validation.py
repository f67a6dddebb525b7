"""What stops synthesis, and what an older release makes of a later one's configuration."""

import datetime as dt
from zoneinfo import ZoneInfo

import pytest

from tests.core.config.files import complaint, read
from throttle_guard.core.config import Config
from throttle_guard.ledger.documents import understood_config


def peak(**keys):
    keys = {"table": '"orders"', "time": '"09:00"', "timezone": '"Europe/Berlin"', "minutes": 90, "writes": 6000} | keys
    return "[[peaks]]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())


@pytest.mark.parametrize(
    ("toml", "key"),
    [
        ('default_profile = "ful"', "default_profile"),
        ('tag_profiles = ["ful"]', "tag_profiles"),
        ('tables = { "orders-*" = "ful" }', 'tables."orders-*"'),
        ('profiles.mine.extends = "ful"', "profiles.mine.extends"),
    ],
)
def test_a_profile_that_does_not_exist_is_refused_wherever_it_is_named(toml, key):
    assert complaint(toml) == f'{key}: there is no profile "ful"; did you mean "full"?'


def test_a_built_in_profile_cannot_be_redefined():
    assert complaint("[profiles.Full]").startswith("profiles.full: that name is built in")


def test_profiles_that_extend_each_other_are_refused_with_the_whole_circle():
    message = complaint('profiles = { a = { extends = "b" }, b = { extends = "c" }, c = { extends = "a" } }')

    assert message.startswith("profiles.a.extends: a extends b extends c extends a;")


@pytest.mark.parametrize(
    ("key", "allowed", "refused"),
    [
        ("default_profile", '"full"', 5),
        ("daily_budget_usd", 0, -0.01),
        ("daily_budget_usd", 200, '"200"'),
        ("daily_budget_usd", 1, "true"),
        ("daily_budget_usd", 1e9, "inf"),
        ("profiles.mine.max_raise_factor", 1, 0.99),
        ("profiles.mine.switches_per_day", 1, 0),
        ("profiles.mine.switches_per_day", 4, 5),
        ("profiles.mine.remedies", '["prewarm"]', '["pre-warm"]'),
        ("prices.infrequent_access_factor", 0.01, 0),
        ("notify.email", '["a@example.com"]', '["a@example.com, b@example.com"]'),
        ("notify.page_email", '["a@example.com"]', '"a@example.com"'),
    ],
)
def test_a_value_just_outside_its_range_is_refused_with_its_key(key, allowed, refused):
    assert isinstance(read(f"{key} = {allowed}"), Config)
    assert complaint(f"{key} = {refused}").startswith(key)


def test_a_glob_may_use_only_the_wildcards_that_iam_has():
    assert "'orders-[ab]' is not a table name, or a glob" in complaint('tables = { "orders-[ab]" = "full" }')


def test_a_peak_keeps_its_local_time_and_takes_days_in_full_or_in_short():
    (known,) = read(peak(days='["Mon", "friday"]')).peaks

    assert (known.time, known.timezone, known.days) == (dt.time(9), ZoneInfo("Europe/Berlin"), ("monday", "friday"))


@pytest.mark.parametrize("keys", [{"reads": 1}, {"index_reads": "{ by-status = 1 }"}, {"writes": 1}])
def test_any_one_figure_is_enough_for_a_peak(keys):
    (known,) = read(peak(**{"writes": 0, "date": "2027-11-26"} | keys)).peaks

    assert known.reads + known.writes + sum(known.index_reads.values()) == 1


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"date": "2027-11-26", "days": '["mon"]'}, "not both"),
        ({"time": '"09:00+01:00"'}, "without an offset"),
        ({"writes": 0, "index_reads": "{ by-status = 0 }"}, "in units a second"),
        ({"days": '["fryday"]'}, 'did you mean "friday"?'),
        ({"timezone": '"Europe/Atlantis"'}, "peaks[0].timezone"),
        ({"minutes": 31 * 24 * 60 + 1}, "peaks[0].minutes"),
        ({"table": '"orders/*"'}, "is not a table name, or a glob"),
    ],
)
def test_a_peak_that_cannot_be_planned_for_is_refused(keys, words):
    assert words in complaint(peak(**keys))


DEPLOYED = read(
    'default_profile = "mine"\ndaily_budget_usd = 30\nnotify.json = true\nprofiles.mine.extends = "full"\n' + peak()
)


def test_a_deployed_configuration_is_understood_as_it_was_written():
    assert understood_config(DEPLOYED.model_dump(mode="json")) == DEPLOYED


def test_keys_of_a_later_release_are_passed_over_at_every_depth():
    stored = DEPLOYED.model_dump(mode="json") | {"later": 1}
    stored["profiles"]["mine"]["later"] = 1

    assert understood_config(stored) == DEPLOYED


def test_a_remedy_of_a_later_release_loses_only_the_profiles_and_what_names_them():
    stored = DEPLOYED.model_dump(mode="json")
    stored["profiles"]["mine"]["remedies"] = ["later"]

    assert understood_config(stored) == Config(daily_budget_usd=30, notify=DEPLOYED.notify, peaks=DEPLOYED.peaks)


def test_a_configuration_of_which_nothing_is_understood_gives_the_defaults():
    assert understood_config({"daily_budget_usd": {"amount": 30}}) == Config()
