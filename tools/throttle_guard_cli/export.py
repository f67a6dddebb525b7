"""`export`: the guard as a template and a zip, and how to deploy them."""

import os
import shlex
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import typer

from throttle_guard.files import load_config
from throttle_guard.inputs import InputError
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.output import Answer


def run(folder: Path, config_file: Path | None, table_key_arns: Sequence[str], *, overwrite: bool) -> Answer:
    config = load_config(config_file)
    _check_folder(folder, overwrite)
    _check_tools()
    # Importing the CDK starts Node and takes seconds, so the checks above come first.
    from throttle_guard_cdk.bundle import NO_COMPILER, BundlingError, find_compiler
    from throttle_guard_cdk.export import export
    from throttle_guard_cdk.stack import describe_mode

    if not find_compiler():
        typer.echo(NO_COMPILER, err=True)
    try:
        written = export(config, folder, table_key_arns)
    except BundlingError as error:
        raise CommandError(str(error), Exit.ATTENTION) from error
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from error

    template, code = (shlex.quote(str(path)) for path in (written.template, written.zip))
    lines = [
        f"Wrote {template} and {code}.",
        describe_mode(config),
        "",
        "To deploy them, with a bucket in the stack's Region:",
        f"  aws s3 cp {code} s3://BUCKET/",
        f"  aws cloudformation deploy --stack-name ThrottleGuard --template-file {template} --s3-bucket BUCKET \\",
        "    --capabilities CAPABILITY_IAM --parameter-overrides CodeBucket=BUCKET",
        "",
        f"For people's roles, it also wrote {written.on_call_policy.name} and {written.read_only_policy.name}.",
    ]
    document = {
        "template": str(written.template),
        "zip": str(written.zip),
        "key": written.zip.name,
        "on_call_policy": str(written.on_call_policy),
        "read_only_policy": str(written.read_only_policy),
    }
    return Answer(document, lines)


def _check_folder(folder: Path, overwrite: bool) -> None:
    try:
        has_files = any(folder.iterdir())
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Name a new or empty folder.") from error
    if has_files and not overwrite:
        raise InputError(
            f"{folder} is not empty. Name another folder, or pass --overwrite, "
            "which replaces only its template.json and the two policies."
        )


def _check_tools() -> None:
    if missing := [package for package in ("aws_cdk", "uv") if not find_spec(package)]:
        raise InputError(
            f"This command needs throttle-guard[cdk]: {missing[0]} is missing. "
            'Install it again with that extra, as in: pip install "/path/to/checkout[cli,cdk]"'
        )
    if not shutil.which(os.environ.get("JSII_NODE", "node")):
        raise InputError("This command builds the template with the CDK, which needs Node 20 or later on the PATH.")
