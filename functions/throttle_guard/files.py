"""Reads the files that people write: the configuration, scenarios and traces."""

import re
import tomllib
from pathlib import Path
from typing import Any

from throttle_guard.core.config import Config
from throttle_guard.inputs import InputError, validate

CONFIG_FILE = Path("throttle-guard.toml")
MAX_TOML_BYTES = 1_000_000


def read_lines(path: Path, max_bytes: int) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes:,} bytes")
        return re.split(r"\r\n?|\n", content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (at byte {error.start}); save it as UTF-8") from error


def read_toml(path: Path) -> dict[str, Any]:
    lines = read_lines(path, MAX_TOML_BYTES)
    try:
        return tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        # Quoting the line shows what an editor hides, such as a no-break space.
        place = re.search(r"at line (\d+), column \d+\)$", str(error))
        quoted = f": {lines[int(place[1]) - 1][:80]!a}" if place else ""
        raise InputError(f"{path}: not valid TOML: {error}{quoted}") from error


def load_config(path: Path | None = None) -> Config:
    """Read `path`, or else throttle-guard.toml if there is one."""
    if path is None and not CONFIG_FILE.exists():
        return Config()
    return validate(Config, read_toml(path or CONFIG_FILE), path or CONFIG_FILE)
