"""Checks the file, and then the account if there are credentials for one."""

from dataclasses import dataclass, field
from pathlib import Path

import botocore.session
import typer

from throttle_guard.core.config import Config
from throttle_guard.files import CONFIG_FILE, load_config
from throttle_guard_cli.check import file, profiles
from throttle_guard_cli.check.findings import Finding, merged
from throttle_guard_cli.check.peaks import RehearsedPeak, rehearse_all
from throttle_guard_cli.check.shortfalls import shortfalls
from throttle_guard_cli.connection import Connection, World
from throttle_guard_cli.failures import CommandError, explain
from throttle_guard_cli.options import Names
from throttle_guard_cli.places import connect, world_of


@dataclass(frozen=True)
class Checked:
    path: Path | None  # None if there is no file
    config: Config
    now: float
    findings: list[Finding]
    connection: Connection | None = None  # None if only the file was checked
    choices: dict[str, profiles.Choice] = field(default_factory=dict)
    peaks: list[RehearsedPeak] = field(default_factory=list)


def run(ctx: typer.Context, path: Path | None, online: bool | None, profile: Names, region: Names) -> Checked:
    config = load_config(path)
    path = path or (CONFIG_FILE if CONFIG_FILE.exists() else None)
    now = world_of(ctx).clock.now()
    findings = [*file.budgets(config), *file.past_peaks(config, now)]
    try:
        if online is None:
            online = bool(ctx.find_object(World) or profile or region or _has_credentials())
        if not online:
            return Checked(path, config, now, [*findings, *file.peaks_without_remedies(config, now)])
        connection = connect(ctx, profile, region)
        context = connection.context(config)
        choices = profiles.read_choices(context)
        peaks = rehearse_all(context, config.peaks, choices)
    except Exception as error:
        if (failure := explain(error)) is None:
            raise
        raise CommandError(f"{failure} With --offline, only the file is checked.", failure.exit_code) from error
    findings += profiles.without_effect(config, choices)
    findings += [finding for peak in peaks for finding in shortfalls(peak, choices)]
    return Checked(path, config, now, merged(findings), connection, choices, peaks)


def _has_credentials() -> bool:
    """Whether there are AWS credentials. It skips the instance metadata service, which takes seconds except on EC2."""
    session = botocore.session.Session()
    session.get_component("credential_provider").remove("iam-role")
    return session.get_credentials() is not None
