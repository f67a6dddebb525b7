"""Puts the commands together, and turns what can go wrong into one line and an exit code."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from throttle_guard_cli.commands import exporting, inspecting, operator, simulating


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.Exit:  # as after `--help`, which should not wait for the imports below
            raise
        except Exception as error:
            from throttle_guard_cli.failures import explain

            if (failure := explain(error)) is None:
                raise
            typer.echo(str(failure), err=True)
            raise typer.Exit(failure.exit_code) from error


app = typer.Typer(
    cls=_Commands,
    help="Diagnoses DynamoDB throttling, and lets you question and overrule the guard.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"max_content_width": 120},
)
for commands in (inspecting, exporting, operator, simulating):
    app.add_typer(commands.app)


def _print_version(is_asked_for: bool) -> None:
    if is_asked_for:
        from importlib.metadata import version

        typer.echo(f"throttle-guard {version('throttle-guard')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
