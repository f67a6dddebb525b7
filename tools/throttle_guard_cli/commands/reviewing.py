"""The command that looks back over what the guard has recorded."""

from typing import Annotated

import typer

from throttle_guard_cli.options import AsJson, AwsProfiles, AwsRegions, OptionalTable, ReportFile

app = typer.Typer()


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
    from throttle_guard_cli.review.run import report
    from throttle_guard_cli.review.span import read_span

    places = Places(ctx, profiles, regions)
    report(places, table, read_span(since, until, places.clock.now()), page_file, as_json)
