"""Which profile a table gets, and what a profile inherits."""

from dataclasses import replace

import pytest

from tests.core.config.files import read
from throttle_guard.core.config import FULL, OBSERVE, OFF, REVERSIBLE, Config, RemedyName


def test_with_no_configuration_every_table_is_only_observed():
    config = read("")

    assert config.profile_for("orders", None) == (OBSERVE, None)
    assert config.profiles_in_use == {OBSERVE}


def test_an_entry_wins_over_the_tag_and_the_tag_over_the_default():
    config = Config(default_profile="reversible", tag_profiles=["full"], tables={"orders": "off"})

    assert config.profile_for("orders", "full") == (OFF, None)
    assert config.profile_for("users", " Full ") == (FULL, None)
    assert config.profile_for("users", None) == (REVERSIBLE, None)


@pytest.mark.parametrize("profile", [OFF, OBSERVE])
def test_a_tag_may_always_opt_a_table_out(profile):
    assert Config(default_profile="full").profile_for("orders", profile.name) == (profile, None)


@pytest.mark.parametrize("tag", ["full", "ful", ""])
def test_a_tag_that_names_no_allowed_profile_means_observe_and_the_owner_is_told(tag):
    profile, note = Config(default_profile="reversible").profile_for("orders", tag)

    assert profile == OBSERVE
    assert f"throttle-guard={tag} " in note


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        ("orders-eu", "orders-*"),
        ("orders-*", "*"),
        ("*ders-eu", "orde?????"),
        ("*r*ers*-eu", "orders*"),
        pytest.param("orders-??", "orders-*", id="as many literals, and no star"),
        pytest.param("*ders-eu", "order*-e*", id="as many literals, and fewer stars"),
    ],
)
def test_the_entry_with_the_most_literal_characters_wins_in_any_order(winner, loser):
    entries = [(winner, "full"), (loser, "observe")]

    assert Config(tables=dict(entries)).listed_profile("orders-eu") == FULL
    assert Config(tables=dict(reversed(entries))).listed_profile("orders-eu") == FULL


@pytest.mark.parametrize("profiles", [("full", "reversible"), ("reversible", "full")])
def test_between_equal_entries_the_profile_with_fewer_remedies_wins(profiles):
    config = Config(tables=dict(zip(("ord*", "*-eu"), profiles, strict=True)))

    assert config.listed_profile("orders-eu") == REVERSIBLE


def test_the_order_of_equal_entries_in_the_file_never_matters():
    entries, profiles = [("ord*", "one"), ("*-eu", "two")], {"one": {}, "two": {}}
    first, second = (Config(tables=dict(order), profiles=profiles) for order in (entries, entries[::-1]))

    assert first.listed_profile("orders-eu") == second.listed_profile("orders-eu")


@pytest.mark.parametrize("table", ["Orders", "orders-eu"])
def test_an_entry_matches_the_whole_name_in_its_own_letter_case(table):
    assert Config(tables={"orders": "full"}).listed_profile(table) is None


def test_a_profile_inherits_through_a_chain_that_is_written_in_any_order():
    config = read("""
        [profiles.Checkout]
        extends = "Careful"
        max_extra_usd_per_hour = 0
        anticipate = false

        [profiles.careful]
        extends = "full"
        max_extra_usd_per_hour = 25
        switches_per_day = 2
    """)

    careful = replace(FULL, name="careful", max_extra_usd_per_hour=25, switches_per_day=2)
    assert config.all_profiles["careful"] == careful
    assert config.all_profiles["checkout"] == replace(
        careful, name="checkout", max_extra_usd_per_hour=0, anticipate=False
    )


@pytest.mark.parametrize(("written", "remedies"), [(["Prewarm"], {RemedyName.PREWARM}), ([], set())])
def test_a_list_of_remedies_replaces_the_one_that_it_extends(written, remedies):
    config = Config(profiles={"mine": {"extends": "reversible", "remedies": written}})

    assert config.all_profiles["mine"].remedies == remedies


@pytest.mark.parametrize(
    ("section", "is_off"),
    [
        ({"extends": "off"}, True),
        ({"extends": "off", "remedies": []}, True),
        ({"extends": "off", "remedies": ["prewarm"]}, False),
        ({}, False),
    ],
)
def test_a_profile_is_off_only_if_it_extends_off_and_names_no_remedies(section, is_off):
    assert Config(profiles={"mine": section}).all_profiles["mine"].is_off is is_off


def test_a_profile_that_no_table_can_get_is_not_in_use_and_so_earns_no_permissions():
    config = Config(
        default_profile="off",
        tag_profiles=["reversible"],
        tables={"orders": "observe"},
        profiles={"spare": {"extends": "full"}},
    )

    assert config.profiles_in_use == {OFF, REVERSIBLE, OBSERVE}


@pytest.mark.parametrize("globs", [("ord*", "*-eu"), ("*-eu", "ord*")])
def test_between_equally_specific_entries_off_wins_over_observe(globs):
    config = Config(tables=dict(zip(globs, ("observe", "off"), strict=True)))

    assert config.listed_profile("orders-eu").is_off
