"""Commands that only read, and need no stack."""

from pathlib import Path
from typing import Annotated

import typer

from throttle_guard_cli.options import (
    MOST_DAYS,
    AsJson,
    AwsFile,
    AwsProfile,
    AwsProfiles,
    AwsRegion,
    AwsRegions,
    ConfigFile,
    GuardProfile,
    OptionalTables,
    OtherConfigFile,
    ReportFile,
    TableName,
)

app = typer.Typer()

HOURS_IN_A_WEEK = 168
MOST_FACTOR = 10_000


def _factor(factor: float | None) -> float | None:
    if factor is not None and not 1 < factor <= MOST_FACTOR:
        raise typer.BadParameter(f"give a number above 1 and up to {MOST_FACTOR:,}, such as 5 for five times the load")
    return factor


@app.command()
def advise(
    ctx: typer.Context,
    table: OptionalTables = None,
    days: Annotated[int, typer.Option(min=1, max=MOST_DAYS, metavar="N", help="How far to look back.")] = MOST_DAYS,
    hook: Annotated[bool, typer.Option("--hook", help="The applications have, or can get, the client hook.")] = False,
    config: OtherConfigFile = None,
    report: ReportFile = None,
    profiles: AwsProfiles = None,
    regions: AwsRegions = None,
    as_json: AsJson = False,
) -> None:
    """Say what each table should be set to for good, in dollars a month."""
    from throttle_guard.files import load_config
    from throttle_guard_cli.advise.model import Question
    from throttle_guard_cli.advise.run import advise
    from throttle_guard_cli.places import Places

    question = Question(table, days, hook, load_config(config) if config else None)
    advise(Places(ctx, profiles, regions), question, report, as_json)


@app.command()
def check(
    ctx: typer.Context,
    config: ConfigFile = None,
    online: Annotated[
        bool | None,
        typer.Option(
            "--online/--offline",
            help="Insist on reading the account, or check only the file. By default, read it if there are credentials.",
            show_default=False,
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning too.")] = False,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many tables a list shows; --json has all.")] = 10,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Check the configuration, and rehearse its peaks, before a deploy."""
    from throttle_guard_cli.check.answer import answer
    from throttle_guard_cli.check.run import run

    answer(run(ctx, config, online, profile, region), top, strict=strict).give(as_json)


@app.command()
def diagnose(
    ctx: typer.Context,
    table: TableName,
    at: Annotated[str | None, typer.Option(metavar="TIME", help='Such as 14:05, "2027-01-04 14:05" or 2h.')] = None,
    guard_profile: GuardProfile = None,
    config: OtherConfigFile = None,
    report: ReportFile = None,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Say why a table is throttled, and what the guard would do or did."""
    from throttle_guard_cli import diagnose, inspection, times
    from throttle_guard_cli.display import diagnosed
    from throttle_guard_cli.display.html import write_page
    from throttle_guard_cli.places import connect

    connection = connect(ctx, profile, region)
    moment = None if at is None else times.moment(at, "--at", connection.clock.now())
    findings = diagnose.diagnose(inspection.as_the_deployed_guard(connection, table, config, guard_profile), moment)
    if report:
        write_page(diagnosed.page(findings, str(connection)), report)
    diagnosed.answer(findings).give(as_json)


@app.command()
def scan(
    ctx: typer.Context,
    hours: Annotated[
        int | None,
        typer.Option(min=1, max=24 * MOST_DAYS, metavar="N", help="How far to look back: 3, or with --factor a week."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows to show; --json has all.")] = 20,
    factor: Annotated[
        float | None, typer.Option(metavar="N", callback=_factor, help="Show what would throttle at N times the load.")
    ] = None,
    config: ConfigFile = None,
    profiles: AwsProfiles = None,
    regions: AwsRegions = None,
    as_json: AsJson = False,
) -> None:
    """Rank every table and index by throttling and headroom."""
    from throttle_guard.files import load_config
    from throttle_guard_cli.places import Places
    from throttle_guard_cli.scan.answer import scan

    prices = load_config(config).prices
    hours = hours or (HOURS_IN_A_WEEK if factor else 3)  # a factor has to see the nightly job, and the weekly one
    scan(Places(ctx, profiles, regions), hours, top, prices, factor).give(as_json)


@app.command()
def replay(
    ctx: typer.Context,
    table: TableName,
    days: Annotated[
        int, typer.Option(min=1, max=MOST_DAYS, metavar="N", help="Start at midnight UTC, this many days ago.")
    ] = 1,
    save: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keep the scenario in this new folder.")] = None,
    aws: AwsFile = None,
    guard_profile: GuardProfile = None,
    config: ConfigFile = None,
    report: ReportFile = None,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Simulate a table's own history with and without the guard, and on demand."""
    from throttle_guard_cli import inspection
    from throttle_guard_cli.assumptions import read_overrides
    from throttle_guard_cli.places import connect
    from throttle_guard_cli.replay.run import opted_in, replay

    overrides = read_overrides(aws)
    inspected = inspection.as_a_new_guard(connect(ctx, profile, region), table, config, guard_profile)
    replay(inspected if guard_profile else opted_in(inspected), days, overrides, save, report, as_json)
