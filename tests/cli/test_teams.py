"""`[notify] tags` splits messages and reports by team, and the JSON gives each table's cost as numbers."""

import json

import pytest

from tests.scenarios import capped, changes, ledger_of, messages, refusing, simulation, with_topic
from throttle_guard.core.config import Config
from throttle_guard.core.model.state import Notice
from throttle_guard.inputs import InputError, validate
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.names import MESSAGE_ATTRIBUTES

NOTIFY = {"notify": {"tags": ["team", "acme:cost centre"], "pager": True}}


def tagged(table, **tags):
    return table | {"tags": table["tags"] | tags}


@pytest.fixture(scope="module")
def played():
    """`orders` opts in by its name and `carts` by its tag. `logs` is only observed, and pages."""
    played = simulation(
        tagged(capped(profile=None), team="shop", secret="x", **{"acme:cost centre": "17"}),
        tagged(capped("carts"), team="shop"),
        tagged(capped("logs", None), team="platform"),
        tagged(capped("stray"), team=""),
        config=NOTIFY | {"tables": {"orders": "reversible"}},
    )
    played.published = with_topic(played, "json")
    return played.run(20)


def test_messages_have_an_attribute_for_each_named_tag_that_the_table_has(played):
    def of_tags(table):
        attributes = messages(played, table=table)[0].attributes
        return {name: attributes[name] for name in attributes.keys() - {*MESSAGE_ATTRIBUTES}}

    assert of_tags("orders") == {"team": "shop", "acme_cost_centre": "17"}
    assert (of_tags("carts"), of_tags("stray")) == ({"team": "shop"}, {})


def test_the_json_has_the_tags_and_the_cost_as_numbers(played):
    message = next(each for each in played.published() if each["table"] == "orders")
    [table] = message["tables"]

    assert message["tags"] == table["tags"] == {"team": "shop", "acme:cost centre": "17"}
    assert table["usd_per_hour"] == pytest.approx((4000 - 500) * 3600 * 0.625e-6)
    assert (table["spent_usd"], table["peak_spent_usd"]) == (0, None)


def test_a_resolve_has_the_tags_of_its_trigger_although_the_table_has_changed_hands():
    played = simulation(tagged(capped(profile=None, end=12), team="shop"), config=NOTIFY).run(11)
    played.account.tables["orders"].tags["team"] = "platform"
    played.run(35)

    alerts = [(sent.subject.partition(":")[0], sent.attributes["team"]) for sent in played.guard.pager]
    assert alerts == [("ALARM", "shop"), ("OK", "shop")]
    assert messages(played)[-1].attributes["team"] == "platform"


def test_a_digest_has_the_tags_that_its_tables_share_and_each_tables_own_in_the_json():
    played = simulation(config=NOTIFY)
    published, notice = (
        with_topic(played, "json"),
        Notice(at=played.now(), event="stuck", severity="page", headline="x"),
    )
    for table in ("carts", "orders"):
        entry = DigestEntry(table=table, notices=[notice], tags={"team": "shop", "acme:cost centre": table})
        ledger_of(played).add_mail(entry, played.now())

    assert messages(played.run(2))[0].attributes == {"severity": "page", "event": "digest", "team": "shop"}
    assert [(each["tags"]["acme:cost centre"], each["spent_usd"]) for each in published()[0]["tables"]] == [
        ("carts", None),
        ("orders", None),
    ]


def test_tags_that_cannot_be_read_delay_no_raise_of_a_listed_table():
    played = simulation(capped(), config=NOTIFY | {"tables": {"orders": "reversible"}})

    assert changes(refusing(played, "ListTagsOfResource", "AccessDenied").run(9)) == [(8, "write.maximum", 4000)]


def test_report_totals_each_value_of_a_tag(cli, played):
    found = json.loads(cli(played, "report --json").stdout)
    teams = {each["value"]: each for each in found["totals"]["tags"] if each["key"] == "team"}

    assert [(team, each["incidents"]) for team, each in teams.items()] == [("shop", 2), (None, 1), ("platform", 1)]
    assert sum(each["cost_usd"] for each in teams.values()) == pytest.approx(found["totals"]["cost_usd"], abs=0.001)
    assert teams["shop"]["cost_usd"] > teams["platform"]["cost_usd"] == 0
    assert json.loads(cli(played, "report --json --profile one,two").stdout)["totals"] == found["totals"]
    assert all(words in cli(played, "report").stdout for words in ("By the tag team", "platform", "(no tag)"))


def test_report_knows_the_team_of_a_table_that_has_left_the_agenda(cli):
    played = simulation(tagged(capped(profile=None, end=8), team="shop"), config=NOTIFY).run(100)
    [table] = json.loads(cli(played, "report --json").stdout)["tables"]

    assert ledger_of(played).agenda() == []
    assert table["tags"] == {"team": "shop", "acme:cost centre": None}


@pytest.mark.parametrize(
    ("tags", "fix"),
    [
        ("team", "give a list"),
        ([""], "is not the key of a tag"),
        (["severity"], 'already has the attribute "severity"'),
        (["a:b", "a/b"], 'leave out "a/b"'),
        ([*"abcdef"], "give at most 5"),
    ],
)
def test_tags_that_messages_could_not_carry_are_refused(tags, fix):
    with pytest.raises(InputError, match=rf"notify\.tags.*{fix}"):
        validate(Config, {"notify": {"tags": tags}}, "guard.toml")
