"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

MOST_DAYS = 14  # CloudWatch keeps one-minute data points for 15 days
_NAME = "a table's name, which is 3 to 255 letters, digits and _ . -"


def _table_name(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[\w.-]{3,255}", name, re.ASCII):
        raise BadParameter(f"{name!r} is not {_NAME}")
    return name


def _name_or_glob(pattern: str | None) -> str | None:
    if pattern is not None and not re.fullmatch(r"[\w.-]{3,255}|(?=.*[*?])[\w.*?-]{1,255}", pattern, re.ASCII):
        raise BadParameter(f"{pattern!r} is not {_NAME}, or a glob with * and ?")
    return pattern


def writable_page(path: Path | None) -> Path | None:
    if path:
        from throttle_guard_cli.display.html import check_writable

        check_writable(path)
    return path


_TABLES = Argument(metavar="TABLE", callback=_name_or_glob, help="A name, or a glob in quotes: 'orders-*'.")
Tables = Annotated[str, _TABLES]
OptionalTables = Annotated[str | None, _TABLES]
TableName = Annotated[str, Argument(metavar="TABLE", callback=_table_name, help="The table's name.")]
OptionalTable = Annotated[str | None, Argument(metavar="TABLE", callback=_table_name, help="One table's name.")]
Names = list[str] | None  # every value of a repeated option, so that a second value can be refused and not just win
AwsProfile = Annotated[Names, Option("--profile", metavar="NAME", help="The AWS profile to use.")]
AwsRegion = Annotated[Names, Option("--region", metavar="NAME", help="The AWS Region to use.")]
AwsProfiles = Annotated[Names, Option("--profile", metavar="NAME,...", help="The AWS profile to use, or several.")]
AwsRegions = Annotated[
    Names, Option("--region", metavar="NAME,...", help="The AWS Region, or several for each profile.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask before a change.")]
ReportFile = Annotated[
    Path | None, Option("--report", metavar="FILE.html", callback=writable_page, help="Also write a page with charts.")
]
AwsFile = Annotated[
    Path | None,
    Option("--aws", metavar="FILE", readable=False, help="Simulate AWS with these figures, as the drill prints them."),
]
ConfigFile = Annotated[
    Path | None,
    Option("--config", metavar="FILE", readable=False, help="The configuration. By default, throttle-guard.toml here."),
]
OtherConfigFile = Annotated[
    Path | None,
    Option(
        "--config",
        metavar="FILE",
        readable=False,
        help="The configuration. By default, the deployed guard's, or else throttle-guard.toml here.",
    ),
]
GuardProfile = Annotated[
    str | None, Option("--as", metavar="NAME", help="Give the table this guard profile, such as reversible or full.")
]
