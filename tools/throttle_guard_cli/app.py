"""Puts the commands together, and turns what can go wrong into one line and an exit code."""

from typing import Any

import typer
from typer.core import TyperGroup

from throttle_guard_cli.commands import drill, inspecting, operator, reviewing, simulating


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
for commands in (inspecting, operator, reviewing, drill, simulating):
    app.add_typer(commands.app)
