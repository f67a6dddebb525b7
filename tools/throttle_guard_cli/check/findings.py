"""What `check` has to point out."""

from dataclasses import dataclass, replace
from enum import StrEnum


class Level(StrEnum):
    PROBLEM = "problem"  # a peak will not be met, or nothing shows that it will
    WARNING = "warning"  # part of the configuration has no effect


@dataclass(frozen=True)
class Finding:
    level: Level
    code: str
    key: str  # where in the configuration
    text: str
    tables: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()


def peak_key(place: int) -> str:
    """As the errors of a file that is not valid name it."""
    return f"peaks[{place}]"


def merged(findings: list[Finding]) -> list[Finding]:
    """One finding for all the tables of which the same is said, problems first."""
    alike: dict[Finding, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: finding.level != Level.PROBLEM):
        alike.setdefault(replace(finding, tables=(), commands=()), []).append(finding)
    return [
        replace(
            said,
            tables=tuple(table for each in group for table in each.tables),
            commands=tuple(dict.fromkeys(command for each in group for command in each.commands)),
        )
        for said, group in alike.items()
    ]
