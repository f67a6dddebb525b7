"""Commands that question, overrule and prove a deployed guard."""

from typing import Annotated

import typer

from throttle_guard_cli.options import (
    AsJson,
    AwsProfile,
    AwsProfiles,
    AwsRegion,
    AwsRegions,
    OptionalTable,
    OptionalTables,
    ReportFile,
    TableName,
    Tables,
    Yes,
)

app = typer.Typer()

Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the record: up to 200 characters.")]


@app.command()
def status(
    ctx: typer.Context, profiles: AwsProfiles = None, regions: AwsRegions = None, as_json: AsJson = False
) -> None:
    """Show incidents, changes in place, spend and health."""
    from throttle_guard_cli.places import Places
    from throttle_guard_cli.status.run import status

    status(Places(ctx, profiles, regions)).give(as_json)


@app.command()
def history(
    ctx: typer.Context,
    table: TableName,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2d, 14:05 or 2027-01-04.")] = None,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Show what the guard saw, did and refused on a table."""
    from throttle_guard_cli import instructions, places

    instructions.history(places.connect(ctx, profile, region), table, since).give(as_json)


@app.command()
def report(
    ctx: typer.Context,
    table: OptionalTable = None,
    since: Annotated[str, typer.Option(metavar="TIME", help="Such as 7d, 14:05 or 2027-01-04.")] = "30d",
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Likewise. By default, now.")] = None,
    page_file: ReportFile = None,
    profiles: AwsProfiles = None,
    regions: AwsRegions = None,
    as_json: AsJson = False,
) -> None:
    """Sum up incidents, cost and lasting fixes, or write one table's post-mortem."""
    from throttle_guard_cli.places import Places
    from throttle_guard_cli.report.run import report
    from throttle_guard_cli.report.span import read_span

    places = Places(ctx, profiles, regions)
    report(places, table, read_span(since, until, places.clock.now()), page_file, as_json)


@app.command()
def approve(
    ctx: typer.Context,
    table: TableName,
    length: Annotated[str, typer.Option("--for", metavar="LENGTH", help="How long to pay for; up to 24h.")] = "4h",
    reason: Reason = None,
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Answer a page: show what the guard would do and may not, with its price, and do it."""
    from throttle_guard_cli import approving, places

    approving.approve(places.connect(ctx, profile, region), table, length, reason, yes).give(as_json)


@app.command()
def pause(
    ctx: typer.Context,
    table: OptionalTables = None,
    length: Annotated[
        str | None, typer.Option("--for", metavar="LENGTH", help="Such as 2h. By default, until `resume`.")
    ] = None,
    reason: Reason = None,
    yes: Yes = False,
    profiles: AwsProfiles = None,
    regions: AwsRegions = None,
    as_json: AsJson = False,
) -> None:
    """Stop the guard from changing some tables, or any."""
    from throttle_guard_cli import pausing, places

    pausing.pause(places.Places(ctx, profiles, regions), table, length, reason, yes).give(as_json)


@app.command()
def resume(
    ctx: typer.Context,
    table: OptionalTables = None,
    reason: Reason = None,
    yes: Yes = False,
    profiles: AwsProfiles = None,
    regions: AwsRegions = None,
    as_json: AsJson = False,
) -> None:
    """Let the guard act again, after a pause or a restore."""
    from throttle_guard_cli import pausing, places

    pausing.resume(places.Places(ctx, profiles, regions), table, reason, yes).give(as_json)


@app.command()
def mute(
    ctx: typer.Context,
    table: Tables,
    length: Annotated[str, typer.Option("--for", metavar="LENGTH", help="Such as 30m, 2h or 1d; 0 unmutes.")],
    reason: Reason = None,
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Hold a table's messages for a while."""
    from throttle_guard_cli import instructions, places

    instructions.mute(places.connect(ctx, profile, region), table, length, reason, yes).give(as_json)


@app.command()
def extend(
    ctx: typer.Context,
    table: TableName,
    per_hour: Annotated[float | None, typer.Option(metavar="N", help="The hourly budget, in US dollars.")] = None,
    length: Annotated[str | None, typer.Option("--for", metavar="LENGTH", help="Of --per-hour; up to 24h.")] = None,
    usd: Annotated[float | None, typer.Option("--usd", metavar="N", help="US dollars more, for 24 hours.")] = None,
    reason: Reason = None,
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Let a table pass its budgets for a while."""
    from throttle_guard_cli import instructions, places

    extension = instructions.Extension.from_options(usd, per_hour, length)
    instructions.extend(places.connect(ctx, profile, region), table, extension, reason, yes).give(as_json)


@app.command()
def restore(
    ctx: typer.Context,
    table: OptionalTable = None,
    every_table: Annotated[bool, typer.Option("--all", help="Every table with a change in place.")] = False,
    wait: Annotated[str, typer.Option(metavar="LENGTH", help="How long to wait for DynamoDB to finish.")] = "10m",
    reason: Reason = None,
    yes: Yes = False,
    profiles: AwsProfiles = None,
    regions: AwsRegions = None,
    as_json: AsJson = False,
) -> None:
    """Put your own settings back now, even if the stack is gone."""
    from throttle_guard_cli import places, restoring

    if every_table == bool(table):
        raise typer.BadParameter("name one table, or give --all")
    restoring.restore(places.Places(ctx, profiles, regions), table, wait, reason, yes).give(as_json)


@app.command()
def keep(
    ctx: typer.Context,
    table: TableName,
    reason: Reason = None,
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Price the raised values, adopt them, and print them as code."""
    from throttle_guard_cli import keeping, places

    keeping.keep(places.connect(ctx, profile, region), table, reason, yes).give(as_json)


@app.command()
def drill(
    ctx: typer.Context,
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Throttle scratch tables, and follow the guard's response."""
    from throttle_guard_cli import places
    from throttle_guard_cli.drill import run

    run.drill(places.connect(ctx, profile, region), yes).give(as_json)
