"""Timed pauses, globs, and the record of who gave an instruction."""

import json
import shlex

import pytest

from tests.cli.test_operator import ORDERS, maximum
from throttle_guard.aws.clients import Clients
from throttle_guard.context import Context
from throttle_guard.controller import operator
from throttle_guard.core.config import Config
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.notify import formats
from throttle_guard.notify.message import Message

PERSON = "arn:aws:iam::123456789012:role/person"
SEVERAL = ORDERS + "".join(f'[[tables]]\nname = "{name}"\nmode = "on-demand"\n' for name in ("orders-eu", "carts"))


def context_of(run):
    return Context(Clients(run.region.wire.session()), Config(), "123456789012", clock=run)


def told(run):
    return "\n".join(sent.body for sent in run.region.sns.notifications)


@pytest.mark.parametrize("whom", ["", "orders"])
def test_a_timed_pause_ends_by_itself_and_says_so(cli, simulation, whom):
    run = simulation(ORDERS).run(1.5)
    assert "until 00:51 UTC" in cli(run, f"pause {whom} --for 50m --yes").stdout
    assert maximum(run.run(51.4)) == 500
    assert maximum(run.run(52.5)) > 2000  # the timer's first round after minute 51.5
    assert told(run.run(65)).count("The pause has run out") == 1


@pytest.mark.parametrize("whom", ["", "orders"])
def test_the_latest_pause_decides_when_it_ends(cli, simulation, whom):
    run = simulation(ORDERS).run(1)
    cli(run, f"pause {whom} --for 10m --yes")
    cli(run, f"pause {whom} --yes")
    assert maximum(run.run(48.5)) == 500
    cli(run, f"pause {whom} --for 2m --yes")
    assert maximum(run.run(51.5)) > 2000


def test_a_glob_names_the_tables_that_it_pauses_and_resumes(cli, simulation):
    run = simulation(SEVERAL).run(1)
    ledger, operations = context_of(run).ledger, set()

    def note(answer, call):
        operations.add(call.operation)
        return answer(call)

    run.region.wire.interceptors.append(note)
    result = cli(run, "pause 'orders*'", "y\n")
    assert "2 tables (orders, orders-eu)" in result.stderr
    assert "`throttle-guard resume 'orders*'`" in result.stdout
    assert [entry.table for entry in ledger.agenda()] == ["orders", "orders-eu"]
    assert json.loads(cli(run, "resume '*-e?' --yes --json").stdout)["tables"] == ["orders-eu"]
    assert [ledger.state(name).paused for name in ("orders", "orders-eu")] == [True, False]
    assert "Scan" not in operations


def test_a_glob_mutes_and_unmutes_every_table_but_the_ledger(cli, simulation):
    run = simulation(SEVERAL).run(1)
    assert json.loads(cli(run, "mute '*' --for 1h --yes --json").stdout)["tables"] == ["carts", "orders", "orders-eu"]
    cli(run, "mute 'o*' --for 0 --yes")
    ledger = context_of(run).ledger
    assert [ledger.state(name).is_muted(run.now()) for name in ("carts", "orders")] == [True, False]


@pytest.mark.parametrize(
    "command",
    [
        "pause",
        "resume",
        "pause orders",
        "resume orders",
        "mute orders --for 1m",
        "mute orders --for 0",
        "extend orders --usd 5",
        "restore orders",
        "keep orders",
    ],
)
def test_an_instruction_records_who_gave_it_and_why(cli, simulation, command):
    run = simulation(ORDERS).run(10)
    cli(run, f"{command} --reason 'INC-42: Größe' --yes")
    _, waiting = context_of(run).ledger.mail()  # what concerns all tables goes out with the timer's digest
    notices = operator.history(context_of(run), "orders") + [each for mail in waiting.values() for each in mail.notices]
    assert [(each.by, each.reason) for each in notices if each.by] == [(PERSON, "INC-42: Größe")]
    assert f'By {PERSON}. Reason: "INC-42: Größe"' in told(run.run(21))


def test_a_reason_stays_text_in_every_format_and_in_a_digest(cli, simulation):
    run, reason = simulation(ORDERS).run(1), '``` *bold* {x} "q"\nConsole: elsewhere'
    cli(run, f"pause orders --yes --reason {shlex.quote(reason)}")
    notices, one_line = operator.history(context_of(run), "orders"), reason.replace("\n", " ")
    digest = Message(run.now(), "1", "r", [DigestEntry(table=name, notices=notices) for name in ("a", "b")])
    assert one_line in formats.for_sns(digest, "text").body
    assert json.loads(formats.for_sns(digest, "json").body)["notices"][0]["reason"] == one_line
    # Only the two fences of the message's own code block.
    assert json.loads(formats.for_sns(digest, "chat").body)["content"]["description"].count("```") == 2


@pytest.mark.parametrize(
    ("command", "exit_code", "line"),
    [
        ("pause 'Orders*'", 4, "No table matches Orders*"),
        ("mute 'x?' --for 1h", 4, "No table matches x?"),
        ("pause 'orders[12]'", 2, "not a table's name"),
        ("extend 'orders*' --usd 5", 2, "not a table's name"),
        ("pause --for 0", 2, "at least 1m and at most 30d"),
        ("pause --for 31d", 2, "at most 30d"),
        ("pause --for ''", 2, "not a length of time"),
        ("extend orders", 2, "give --per-hour N --for 4h"),
        ("extend orders --per-hour 20", 2, "go together"),
        ("extend orders --usd 20 --for 4h", 2, "go together"),
        ("extend orders --per-hour inf --for 4h", 2, "--per-hour: give an amount"),
        ("extend orders --per-hour 20 --for 25h", 2, "at most 24h"),
        (f"pause --reason {'x' * 201}", 2, "at most 200 characters, not 201"),
        ("pause --reason '\x1b[31m'", 2, r"leave out '\x1b'"),
    ],
)
def test_bad_input_is_refused(cli, simulation, command, exit_code, line):
    result = cli(simulation(ORDERS), f"{command} --yes")
    assert (result.exit_code, result.stdout) == (exit_code, "")
    assert line in result.stderr


def test_both_kinds_of_extension_add_up(cli, simulation):
    answer = cli(simulation(ORDERS).run(1), "extend orders --per-hour 20 --for 90m --usd 7 --yes --json")
    expected = {"extended_usd": 20 * 1.5 + 7, "usd_per_hour": 20, "until": "2027-01-04T01:31:00+00:00"}
    assert json.loads(answer.stdout) == {"table": "orders"} | expected


def test_a_narrow_terminal_breaks_no_command(cli, simulation, monkeypatch):
    run = simulation(ORDERS).run(10)
    monkeypatch.setenv("COLUMNS", "20")
    assert "`throttle-guard resume orders`" in cli(run, "pause orders --yes").stdout
    assert f"\n  maxWriteRequestUnits: {maximum(run)},\n" in cli(run, "keep orders --yes").stdout
