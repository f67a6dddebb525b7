"""The command that checks a configuration before a deploy."""

from typing import Annotated

import typer

from throttle_guard_cli.options import AsJson, AwsProfile, AwsRegion, ConfigFile

app = typer.Typer()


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
