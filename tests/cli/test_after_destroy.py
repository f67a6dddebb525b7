"""The ledger outlives the stack. Commands that find it must not talk as if a guard ran."""

import json

import pytest

from tests import scenarios
from tests.custom_resources import destroy

REMOVED = "There is no guard in account 123456789012, us-east-1: it was removed at 00:10 UTC."
INSTRUCTIONS = [
    "pause",
    "pause orders",
    "resume",
    "resume orders",
    "mute orders --for 1h",
    "mute orders --for 0",
    "extend orders --usd 5",
]


@pytest.fixture
def removed(monkeypatch):
    """A guard that was destroyed at minute 10, in mid-incident and with a raise in place."""
    played = scenarios.simulation(scenarios.capped()).run(10)
    destroy(played, monkeypatch)
    return played


def test_status_says_at_once_that_the_guard_is_gone_and_what_it_left(cli, removed):
    result = cli(removed, "status")
    document = json.loads(cli(removed, "status --json").stdout)

    assert result.exit_code == 1
    assert result.stdout.startswith(REMOVED)
    assert "orders: on-demand write maximum 4,000 (yours is 500)" in result.stdout
    assert "throttle-guard restore --all" in result.stdout
    assert not any(word in result.stdout for word in ("healthy", "Incident", "subscribed", "spend"))
    assert "T00:10:" in document["removed"]
    assert [(table["incidents"], len(table["outstanding"])) for table in document["tables"]] == [([], 1)]


@pytest.mark.parametrize("command", INSTRUCTIONS)
def test_an_instruction_is_only_noted(cli, removed, command):
    result = cli(removed, f"{command} --yes")

    assert result.exit_code == 1
    assert result.stderr == f"{REMOVED}\n"
    assert "no effect until a guard runs" in result.stdout
    assert len(result.stdout.splitlines()) == 1


def test_the_warning_comes_before_the_question(cli, removed):
    result = cli(removed, "pause", answer="n\n")

    assert result.stderr.startswith(f"{REMOVED}\nPause the guard")
    assert not scenarios.ledger_of(removed).account().paused


@pytest.mark.parametrize("command", ["history orders", "restore --all --yes", "keep orders --yes"])
def test_what_needs_only_the_ledger_still_works(cli, removed, command):
    result = cli(removed, f"{command} --json")

    assert (result.exit_code, result.stderr) == (0, f"{REMOVED}\n")
    assert "write.maximum" in json.dumps(json.loads(result.stdout))


def test_a_report_has_the_removal_even_once_a_new_guard_runs(cli, removed):
    removed.guard.is_running = True
    removed.run(13)

    assert "the guard has been removed, leaving 1 table" in cli(removed, "report").stdout
    assert [notice["event"] for notice in json.loads(cli(removed, "report --json").stdout)["notices"]] == ["removed"]


def test_restore_promises_nothing_of_a_guard(cli, removed):
    assert "The guard" not in cli(removed, "restore --all --yes").stdout
    assert removed.owner.drift() == []
    assert "No change is in place." in cli(removed, "status").stdout


def test_drill_creates_nothing(cli, removed):
    result = cli(removed, "drill --yes")

    assert result.exit_code == 1
    assert REMOVED in result.stdout
    assert len(removed.account.every_table) == 1


def test_the_next_guard_starts_paused_and_is_no_longer_called_removed(cli, removed):
    cli(removed, "pause --yes")
    assert "would start paused for all tables" in cli(removed, "status").stdout
    before = json.loads(cli(removed, "status --json").stdout)
    removed.guard.is_running = True
    after = json.loads(cli(removed.run(13), "status --json").stdout)

    assert (after["removed"], after["paused"]) == (None, True)
    assert after.keys() == before.keys()
    assert cli(removed, "resume --yes").output.startswith("The guard acts on all tables again")


@pytest.mark.parametrize(("minutes", "reason"), [(0, "has never run"), (5.5, "last ran at 00:05 UTC")])
def test_a_stack_that_went_without_a_note_is_known_by_its_timer(cli, minutes, reason):
    played = scenarios.simulation(scenarios.capped())
    if minutes:
        played.run(minutes)
    played.guard.is_running = False
    result = cli(played.run(20), "pause --yes")

    assert result.exit_code == 1
    assert result.stderr == f"No guard is running in account 123456789012, us-east-1: its timer {reason}.\n"
