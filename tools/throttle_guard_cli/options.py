"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

TableName = Annotated[str, Argument(metavar="TABLE", help="The table's name.")]
AwsProfile = Annotated[str | None, Option("--profile", help="The AWS profile to use.")]
AwsRegion = Annotated[str | None, Option("--region", help="The AWS Region to use.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask before a change.")]
ReportFile = Annotated[Path | None, Option("--report", metavar="FILE.html", help="Also write a page with charts.")]
