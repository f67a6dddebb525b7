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


def peak_key(position: int) -> str:
    """The peak's key in the configuration, written as validation errors write it."""
    return f"peaks[{position}]"


def merged(findings: list[Finding]) -> list[Finding]:
    """Merge the findings that differ only in their tables and commands. Problems come first."""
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
