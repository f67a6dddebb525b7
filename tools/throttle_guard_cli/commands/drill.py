"""The command that proves a deployment."""

import typer

from throttle_guard_cli.options import AsJson, AwsProfile, AwsRegion, Yes

app = typer.Typer()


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
