"""`--aws FILE`: an `[aws]` block, such as the drill prints, whose keys override a scenario's."""

from pathlib import Path

from throttle_guard.files import read_toml
from throttle_guard.inputs import InputError, Section, fold_case, validate
from throttle_guard_cli.output import Json
from throttle_guard_sim.scenario import Assumptions, Scenario


class AwsBlock(Section):
    aws: Assumptions


def read_overrides(path: Path | None) -> Json:
    """Only the keys that the file gives, so that a default never replaces a scenario's own value."""
    if path is None:
        return {}
    data = read_toml(path)
    if any(fold_case(key) in Assumptions.model_fields for key in data):
        raise InputError(f"{path}: put the keys under a line that says [aws]")
    return validate(AwsBlock, data, path).aws.model_dump(exclude_unset=True)


def overridden(scenario: Scenario, overrides: Json) -> Scenario:
    return scenario.model_copy(update={"aws": scenario.aws.model_copy(update=overrides)})
