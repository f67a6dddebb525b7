"""Reads the text of a throttle-guard.toml."""

import tomllib

import pytest

from throttle_guard.core.config import Config
from throttle_guard.inputs import InputError, validate


def read(toml):
    return validate(Config, tomllib.loads(toml), "throttle-guard.toml")


def complaint(toml):
    with pytest.raises(InputError) as raised:
        read(toml)
    return str(raised.value).removeprefix("throttle-guard.toml: ")
