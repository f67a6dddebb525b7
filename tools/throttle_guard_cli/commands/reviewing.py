"""The command that looks back over what the guard has recorded."""

from typing import Annotated

import typer

from throttle_guard_cli.options import AsJson, AwsProfile, AwsRegion, OptionalTable, ReportFile

app = typer.Typer()


@app.command()
def report(
    ctx: typer.Context,
    table: OptionalTable = None,
    since: Annotated[str, typer.Option(metavar="TIME", help="Such as 7d, 14:05 or 2027-01-04.")] = "30d",
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Likewise. By default, now.")] = None,
    page_file: ReportFile = None,
    profile: AwsProfile = None,
    region: AwsRegion = None,
    as_json: AsJson = False,
) -> None:
    """Sum up incidents, cost and lasting fixes, or write one table's post-mortem."""
    from throttle_guard_cli.connection import connect
    from throttle_guard_cli.output import Answer
    from throttle_guard_cli.report import html, terminal
    from throttle_guard_cli.review import charts, document, reading, sections
    from throttle_guard_cli.review.span import read_span

    if page_file:
        html.check_writable(page_file)
    connection = connect(ctx, profile, region)
    review = reading.read(connection, table, read_span(since, until, connection.clock.now()))
    if as_json:
        Answer(document.document(review), []).give(as_json)
    else:
        for section in sections.sections(review):
            terminal.print_section(section)
    if page_file:
        html.write_page(sections.page(review, charts.charts(connection.aws, review)), page_file)
        typer.echo(f"Wrote {page_file}", err=True)
