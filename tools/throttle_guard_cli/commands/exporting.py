"""The command that writes the guard for deployment without the CDK."""

from pathlib import Path
from typing import Annotated

import typer

from throttle_guard_cli.options import AsJson, ConfigFile

app = typer.Typer()


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", readable=False, help="A new or empty folder.")],
    config: ConfigFile = None,
    table_key_arns: Annotated[
        list[str] | None,
        typer.Option("--table-key-arn", metavar="ARN", help="A watched table's customer managed key. May be repeated."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Use a folder that has files, and replace those of an export.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a plain CloudFormation template and a zip, for StackSets, Terraform or any CDK."""
    from throttle_guard_cli.export import run

    run(folder, config, table_key_arns or (), overwrite=overwrite).give(as_json)
