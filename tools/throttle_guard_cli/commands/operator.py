"""Commands that question and overrule a deployed guard."""

from typing import Annotated

import typer

from throttle_guard_cli.options import AsJson, AwsProfile, AwsRegion, OptionalTable, TableName, Yes

app = typer.Typer()


@app.command()
def status(ctx: typer.Context, profile: AwsProfile = None, region: AwsRegion = None, as_json: AsJson = False) -> None:
    """Show incidents, changes in place, spend and health."""
    from throttle_guard_cli import connection, status

    status.status(connection.connect(ctx, profile, region)).give(as_json)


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
    from throttle_guard_cli import connection, instructions

    instructions.history(connection.connect(ctx, profile, region), table, since).give(as_json)


@app.command()
def pause(
    ctx: typer.Context,
    table: OptionalTable = None,
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Stop the guard from changing one table, or any."""
    from throttle_guard_cli import connection, instructions

    instructions.pause(connection.connect(ctx, profile, region), table, yes).give(as_json)


@app.command()
def resume(
    ctx: typer.Context,
    table: OptionalTable = None,
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Let the guard act again, after a pause or a restore."""
    from throttle_guard_cli import connection, instructions

    instructions.resume(connection.connect(ctx, profile, region), table, yes).give(as_json)


@app.command()
def mute(
    ctx: typer.Context,
    table: TableName,
    length: Annotated[str, typer.Option("--for", metavar="LENGTH", help="Such as 30m, 2h or 1d; 0 unmutes.")],
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Hold a table's messages for a while."""
    from throttle_guard_cli import connection, instructions

    instructions.mute(connection.connect(ctx, profile, region), table, length, yes).give(as_json)


@app.command()
def extend(
    ctx: typer.Context,
    table: TableName,
    usd: Annotated[float, typer.Option("--usd", metavar="N", help="US dollars.")],
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Add to a table's daily budget for 24 hours."""
    from throttle_guard_cli import connection, instructions

    instructions.extend(connection.connect(ctx, profile, region), table, usd, yes).give(as_json)


@app.command()
def restore(
    ctx: typer.Context,
    table: OptionalTable = None,
    every_table: Annotated[bool, typer.Option("--all", help="Every table with a change in place.")] = False,
    wait: Annotated[str, typer.Option(metavar="LENGTH", help="How long to wait for DynamoDB to finish.")] = "10m",
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Put the owner's settings back now, even if the stack is gone."""
    from throttle_guard_cli import connection, instructions

    if every_table == bool(table):
        raise typer.BadParameter("name one table, or give --all")
    instructions.restore(connection.connect(ctx, profile, region), table, wait, yes).give(as_json)


@app.command()
def keep(
    ctx: typer.Context,
    table: TableName,
    yes: Yes = False,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Adopt the raised values, and print them as code."""
    from throttle_guard_cli import connection, instructions

    instructions.keep(connection.connect(ctx, profile, region), table, yes).give(as_json)
