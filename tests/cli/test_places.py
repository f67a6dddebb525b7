"""Several accounts and Regions in one command. Each place is a simulation of its own."""

import json
import signal
import threading

import pytest
from botocore.exceptions import ConnectTimeoutError, ProfileNotFound, UnauthorizedSSOTokenError

from tests import scenarios
from tests.scenarios import capped, ledger_of, on_demand, refusing
from throttle_guard.names import VERSION
from throttle_guard_cli import threads
from throttle_guard_cli.connection import World
from throttle_guard_sim.simulation import Controller

ACCOUNTS = {"prod": "111111111111", "admin": "111111111111", "dev": "222222222222", "a,<b>": "222222222222"}
OWN_REGIONS = {"prod": "us-east-1", "admin": "us-east-1", "dev": "eu-west-1", "a,<b>": "eu-west-1"}
ALL = "--profile dev,prod --region us-east-1,eu-west-1"
QUIET = on_demand(traffic=[[0, 100]])
COMMANDS = ["scan", "status", "report", "pause --yes", "resume --yes", "restore --all --yes"]


class Organization:
    """`prod` is throttled in eu-west-1, where it may not act. `dev` has no guard in us-east-1."""

    def __init__(self):
        tables = {
            ("prod", "us-east-1"): [capped(), QUIET | {"name": "orders-2"}],
            ("prod", "eu-west-1"): [capped(profile=None)],
            ("dev", "eu-west-1"): [QUIET | {"name": "carts"}],
        }
        self.at = {place: scenarios.simulation(*each, region=place[1]).run(14) for place, each in tables.items()}
        self.at["dev", "us-east-1"] = scenarios.simulation(QUIET, controller=Controller.NONE).run(14)
        self.world = World(self.open_session, self.at["prod", "us-east-1"])

    def open_session(self, profile, region, credentials):
        if profile == "expired":
            raise UnauthorizedSSOTokenError
        if profile not in ACCOUNTS:
            raise ProfileNotFound(profile=profile)
        account, region = ACCOUNTS[profile], region or OWN_REGIONS[profile]
        owner = next(name for name in ACCOUNTS if ACCOUNTS[name] == account)
        session = self.at.get((owner, region), self.world.clock).region.wire.session()
        session.events.register("after-call.sts", lambda parsed, **_: parsed.update(Account=account))
        if (owner, region) not in self.at:
            session._session.set_config_variable("region", region)
            session.events.register("before-parameter-build", time_out)
        return session

    @property
    def paused(self):
        guarded = {place: each for place, each in self.at.items() if each.guard}
        return {place for place, each in guarded.items() if ledger_of(each).account().paused}


def time_out(**_):
    raise ConnectTimeoutError(endpoint_url="simulated")


@pytest.fixture(scope="module")
def unchanged():
    return Organization()


@pytest.fixture
def organization():
    return Organization()


def rows(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def document(result):
    return json.loads(result.stdout)


def where(entries):
    return [(each["profile"], each["region"]) for each in entries]


def test_status_has_the_worst_first_and_says_how_to_reach_it(cli, unchanged):
    result = cli(unchanged.world, f"status {ALL}")

    assert [row.split(" $")[0] for row in rows(result)[:6]] == [
        "Profile Account Region Throttled Incidents Changed Spent Version Config Guard",
        "dev 222222222222 us-east-1 ? ? ? ? ? ? FAILED",
        "prod 111111111111 eu-west-1 1 1 0",
        "prod 111111111111 us-east-1 0 1 1",
        "dev 222222222222 eu-west-1 0 0 0",
        "Total 1 2 1",
    ]
    worst = result.stdout.split("\n\n")[2]
    assert all(words in worst for words in ("(add --profile prod --region eu-west-1 to", "75% throttled since"))
    assert "--profile dev --region us-east-1\n    There is no guard in account 222222222222" in result.stderr
    assert result.exit_code == 6


def test_one_status_shows_what_runs_where(cli, organization):
    changed, older = organization.at["prod", "eu-west-1"], ledger_of(organization.at["dev", "eu-west-1"])
    usual, other = changed.scenario.config, changed.scenario.config.model_copy(update={"daily_budget_usd": 50})
    changed.guard.redeploy(other)
    changed.run(16)
    older.save_deployment(older.deployment().model_copy(update={"version": None, "config_hash": None}))
    expected = [[VERSION, other.hash], [VERSION, usual.hash]]

    assert usual.hash != other.hash
    assert [row.split()[7:9] for row in rows(cli(organization.world, f"status {ALL}"))[2:5]] == [*expected, ["?", "?"]]
    found = document(cli(organization.world, f"status {ALL} --json"))["places"]
    assert [[each["guard_version"], each["config_hash"]] for each in found] == [*expected, [None, None]]
    assert (
        f"version {VERSION}, with the configuration {usual.hash}"
        in cli(organization.world, "status --profile prod").stdout
    )


def test_scan_ranks_the_tables_of_all_places_together(cli, unchanged):
    result = cli(unchanged.world, f"scan {ALL}")

    assert rows(result)[0] == "5 tables in 4 account-Region pairs; 2 throttled in 3 hours."
    assert [row.split()[:4] for row in rows(result)[4:6]] == [
        ["prod", "111111111111", "eu-west-1", "orders"],
        ["prod", "111111111111", "us-east-1", "orders"],
    ]
    assert rows(result)[-1] == "throttle-guard diagnose orders --profile prod --region eu-west-1"
    assert (result.exit_code, result.stderr) == (1, "")


@pytest.mark.parametrize(
    ("command", "total"), [("scan", "throttles"), ("status", "spent_usd"), ("report", "incidents")]
)
def test_each_place_has_its_own_json_and_the_totals_add_up(cli, unchanged, command, total):
    def found(regions):
        return document(cli(unchanged.world, f"{command} --json --profile prod --region {regions}"))

    both = found("us-east-1,eu-west-1")
    alone = {region: found(f"{region} --profile admin") for region in ("us-east-1", "eu-west-1")}

    assert both["totals"][total] == sum(each["totals"][total] for each in alone.values()) > 0
    for place in both["places"]:
        assert place == {"profile": "prod", "account": "111111111111", "region": place["region"]} | found(
            place["region"]
        )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--profile prod --profile dev", [("dev", "eu-west-1"), ("prod", "us-east-1")]),
        ("--profile 'prod, dev,' --profile prod", [("dev", "eu-west-1"), ("prod", "us-east-1")]),
        ("--profile 'prod\ndev' --region eu-west-1", [("dev", "eu-west-1"), ("prod", "eu-west-1")]),
        ("--profile admin,prod", [("admin", "us-east-1")]),
    ],
)
def test_each_place_counts_once_however_it_is_named(cli, unchanged, options, expected):
    assert sorted(where(document(cli(unchanged.world, f"status --json {options}"))["places"])) == expected


def test_a_repeat_is_still_one_place(cli, unchanged):
    repeated = cli(unchanged.world, "status --profile prod,prod --region us-east-1 --region us-east-1")
    assert repeated.output == cli(unchanged.world, "status --profile prod").output


def test_a_profile_may_have_a_comma_and_markup_in_its_name(cli, unchanged, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[profile a,<b>]\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    result = cli(unchanged.world, "report --profile 'a,<b>' --profile 'prod,<i>\x1b[2J' --report all.html")
    page = (tmp_path / "all.html").read_text()

    assert ("a,&lt;b&gt;" in page, "&lt;i&gt;" in page, "<b>" in page, "<i>" in page) == (True, True, False, False)
    assert "\x1b" not in result.output
    assert "--profile '<i> [2J'" in result.stderr


@pytest.mark.parametrize(
    ("options", "place", "fix"),
    [
        ("--profile prod,expired", ("expired", None), "aws sso login"),
        ("--profile typo,prod", ("typo", None), "aws configure list-profiles"),
        ("--profile prod --region eu-north-1,us-east-1", ("prod", "eu-north-1"), "Check --region and the network"),
        ("--profile prod --region 'US East,us-east-1'", ("prod", "US East"), "such as us-east-1"),
    ],
)
@pytest.mark.parametrize("command", COMMANDS[:3])
def test_a_place_that_fails_hides_no_other(cli, unchanged, command, options, place, fix):
    result = cli(unchanged.world, f"{command} {options} --json")
    found = document(result)

    assert (where(found["places"]), where(found["failures"])) == ([("prod", "us-east-1")], [place])
    assert fix in found["failures"][0]["error"]
    assert fix in " ".join(result.stderr.split())
    assert result.exit_code == 6


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("profiles", "exit_code"), [("typo,tyop", 2), ("typo,expired", 3)])
def test_where_every_place_fails_nothing_looks_healthy(cli, unchanged, command, profiles, exit_code):
    result = cli(unchanged.world, f"{command} --profile {profiles}")
    assert (result.exit_code, result.stdout) == (exit_code, "")
    assert result.stderr.startswith("2 profiles did not finish:")


def test_a_bug_in_one_place_hides_no_other(cli, organization):
    organization.at["dev", "eu-west-1"].region.wire.interceptors.append(
        lambda answer, call: answer(call) if call.service == "sts" else 1 / 0
    )
    found = document(cli(organization.world, "status --profile prod,dev --json"))
    assert (len(found["places"]), "ZeroDivisionError" in found["failures"][0]["error"]) == (1, True)


def test_places_are_read_side_by_side(cli, organization):
    together = threading.Barrier(len(organization.at), timeout=30)

    def meet(answer, call):
        if call.request.get("Key", {}).get("sk") == {"S": "deployment"}:
            together.wait()
        return answer(call)

    for simulation in organization.at.values():
        simulation.region.wire.interceptors.append(meet)
    assert len(document(cli(organization.world, f"status {ALL} --json"))["places"]) == 3


def test_a_post_mortem_covers_a_table_wherever_it_is(cli, unchanged, tmp_path):
    result = cli(unchanged.world, f"report orders {ALL} --since 1h --report orders.html")
    page = (tmp_path / "orders.html").read_text()

    assert "2 incidents in 2 of 2 account-Region pairs" in " ".join(rows(result))
    assert any(row.startswith("Total 2 1 ") for row in rows(result))
    for region in ("us-east-1", "eu-west-1"):
        assert f"<figcaption>In account 111111111111, {region}: The writes" in page
    assert "with --profile dev --region eu-west-1: There is no table orders" in page
    assert result.exit_code == 6


def test_pause_asks_once_and_shows_what_it_leaves_out(cli, organization):
    declined = cli(organization.world, f"pause {ALL}", answer="n\n")
    assert (declined.exit_code, organization.paused) == (5, set())

    result = cli(organization.world, f"pause {ALL} --for 2h", answer="y\n")
    question, _ = result.stderr.split("[y/N]")
    assert "Left out:\n  --profile dev --region us-east-1" in question
    assert "Pause the guard in 3 of 4 account-Region pairs, for 120 minutes?" in question
    assert (result.exit_code, len(organization.paused)) == (6, 3)

    resumed = cli(organization.world, "resume --profile prod,dev --yes --json")
    assert (resumed.exit_code, document(resumed)["totals"]) == (0, {"resumed": 2})
    assert organization.paused == {("prod", "eu-west-1")}


def test_a_table_is_paused_in_each_place_that_has_it_and_may_be_written_to(cli, organization):
    denied = organization.at["prod", "us-east-1"]
    refusing(denied, "UpdateItem", "AccessDeniedException", when=lambda request: "orders-2" in str(request))
    result = cli(organization.world, f"pause 'orders*' {ALL} --yes")

    assert rows(result)[1:5] == [
        "dev 222222222222 us-east-1 FAILED none",
        "dev 222222222222 eu-west-1 FAILED none",
        "prod 111111111111 us-east-1 FAILED paused orders; `status` shows the rest",
        "prod 111111111111 eu-west-1 paused orders",
    ]
    assert all(words in result.stderr for words in ("No table matches orders*", "Allow UpdateItem"))
    assert ledger_of(organization.at["prod", "eu-west-1"]).state("orders").paused


def test_resume_says_where_all_tables_are_still_paused(cli, organization):
    cli(organization.world, "pause --profile prod --region eu-west-1 --yes")
    result = cli(organization.world, "resume orders --profile prod --region us-east-1,eu-west-1 --yes")

    assert rows(result)[1:3] == [
        "prod 111111111111 eu-west-1 still paused for all tables orders",
        "prod 111111111111 us-east-1 resumed orders",
    ]
    assert result.exit_code == 1


class SharedClock:
    """Moves every place's simulation on together. Their guards are stopped, since a task cannot change threads."""

    def __init__(self, simulations):
        self._simulations = simulations
        for each in simulations:
            each.guard.is_running = False

    def now(self):
        return self._simulations[0].now()

    def sleep(self, seconds):
        for each in self._simulations:
            each.sleep(seconds)


@pytest.fixture
def raised_twice(organization, monkeypatch):
    """`orders` is raised in prod's us-east-1, and `carts` in dev's eu-west-1."""
    monkeypatch.setattr(threads, "MOST_PLACES_AT_ONCE", 1)
    organization.at["dev", "eu-west-1"] = scenarios.simulation(capped("carts"), region="eu-west-1").run(14)
    clock = SharedClock([each for each in organization.at.values() if each.guard])
    return organization, World(organization.open_session, clock)


def test_restore_asks_once_for_all_places_and_shows_what_it_leaves_out(cli, raised_twice):
    organization, world = raised_twice

    def drifted():
        return [change.table for each in organization.at.values() for change in each.owner.drift()]

    assert cli(world, f"restore --all {ALL}", answer="n\n").exit_code == 5
    assert drifted() == ["orders", "carts"]

    result = cli(world, f"restore --all {ALL}", answer="y\n")
    question, _ = result.stderr.split("[y/N]")
    assert "In account 222222222222, eu-west-1: carts: on-demand write maximum 4,000" in question
    assert "Left out:\n  --profile dev --region us-east-1" in question
    assert "Restore 2 tables in 3 of 4 account-Region pairs" in question
    assert "(--profile prod --region eu-west-1):\n  The guard has no change in place" in result.stdout
    assert (result.exit_code, drifted()) == (6, [])


def test_a_restore_that_is_refused_in_one_place_stops_no_other(cli, raised_twice):
    organization, world = raised_twice
    refusing(organization.at["prod", "us-east-1"], "UpdateTable", "AccessDeniedException")
    result = cli(world, "restore --all --profile prod,dev --yes --json")
    found = document(result)

    assert [[(each["table"], each["restored"]) for each in place["tables"]] for place in found["places"]] == [
        [("orders", False)],
        [("carts", True)],
    ]
    assert (result.exit_code, found["totals"]) == (1, {"restored_tables": 1, "unrestored_tables": 1})


@pytest.fixture
def ctrl_c(monkeypatch):
    """`ctrl_c(simulation, operation)` presses it during that call, which ends once `release` is set."""
    monkeypatch.setattr(threads, "MOST_PLACES_AT_ONCE", 1)
    release, pressed = threading.Event(), threading.Event()
    # A shell starts a background job with SIGINT ignored, and Python then installs no handler for it.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)

    def during(simulation, operation):
        def press(answer, call):
            if call.operation == operation and not pressed.is_set():
                pressed.set()
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                release.wait(30)
            return answer(call)

        simulation.region.wire.interceptors.append(press)
        return release

    yield during
    release.set()
    signal.signal(signal.SIGINT, inherited)


def test_after_ctrl_c_pause_finishes_what_it_began_and_says_where_it_got_to(cli, organization, ctrl_c, monkeypatch):
    release, wait = ctrl_c(organization.at["prod", "us-east-1"], "PutItem"), threads.wait
    monkeypatch.setattr(threads, "wait", lambda futures: (release.set(), wait(futures)))
    result = cli(organization.world, "pause --profile prod --region us-east-1,eu-west-1 --yes")

    assert [row.split()[2:4] for row in rows(result)[1:3]] == [["eu-west-1", "interrupted"], ["us-east-1", "paused"]]
    assert (result.exit_code, organization.paused) == (130, {("prod", "us-east-1")})


@pytest.mark.parametrize("command", ["status", "pause --yes"])
def test_ctrl_c_does_not_wait_for_a_read(cli, organization, ctrl_c, command):
    ctrl_c(organization.at["dev", "eu-west-1"], "GetItem")
    result = cli(organization.world, f"{command} --profile prod,dev")

    assert (result.exit_code, organization.paused) == (130, set())
    assert ("111111111111" if command == "status" else "Nothing was changed.") in result.output


@pytest.mark.parametrize("options", ["--profile prod --profile dev", "--region us-east-1,eu-west-1"])
@pytest.mark.parametrize("command", ["diagnose orders", "keep orders --yes", "mute orders --for 1h", "drill", "check"])
def test_the_other_commands_refuse_a_second_place(cli, unchanged, command, options):
    result = cli(unchanged.world, f"{command} {options}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert f"`{command.split()[0]}` works in one account and Region" in result.stderr


def test_an_empty_profile_is_not_the_default_one(cli, unchanged):
    assert cli(unchanged.world, "pause --profile '' --yes").exit_code == 2


def test_progress_is_one_bar_on_a_terminals_standard_error(cli, unchanged, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    result = cli(unchanged.world, f"scan {ALL} --json")

    assert ("Scanning" in result.stderr, "Reading" in result.stderr) == (True, False)
    assert len(document(result)["places"]) == 4
