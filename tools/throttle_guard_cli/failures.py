"""What stops a command, as a line with the fix."""

from collections.abc import Sequence
from enum import IntEnum

from botocore import exceptions as boto

from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.controller.operator import TableBusyError
from throttle_guard.core.model.change import Fault
from throttle_guard.inputs import InputError
from throttle_guard.ledger.store import LeaseLostError, NewerFormatError


class Exit(IntEnum):
    ATTENTION = 1  # the command ran, and what it found needs a person
    BAD_INPUT = 2
    AWS = 3  # credentials, permissions, or AWS itself
    NOT_FOUND = 4  # no such table, or no guard
    DECLINED = 5  # a change was not confirmed
    PARTIAL = 6  # it worked in some places, and failed in others
    INTERRUPTED = 130


class CommandError(Exception):
    def __init__(self, line: str, exit_code: Exit, details: Sequence[str] = ()) -> None:
        super().__init__("\n".join([" ".join(line.split()) if exit_code == Exit.AWS else line, *details]))
        self.exit_code = exit_code


def no_such_table(table: str, place: object) -> CommandError:
    line = f"There is no table {table} in {place}. Check its name and letter case, --region and --profile."
    return CommandError(line, Exit.NOT_FOUND)


_SIGN_IN = "Sign in (`aws sso login`, `aws configure`), or pick another --profile."
_BAD_CREDENTIALS = ("ExpiredToken", "Signature")
_UNKNOWN_CREDENTIALS = ("InvalidClientTokenId", "UnrecognizedClient")  # as any are, in a Region that is not enabled
_FIXES: list[tuple[tuple[type[Exception], ...], str, Exit]] = [
    ((boto.NoRegionError,), "Pass --region, or set AWS_REGION.", Exit.BAD_INPUT),
    ((boto.InvalidRegionError,), "Give a Region's code, such as us-east-1.", Exit.BAD_INPUT),
    ((boto.ProfileNotFound,), "`aws configure list-profiles` shows those that exist.", Exit.BAD_INPUT),
    ((boto.ConfigParseError,), "Mend that file.", Exit.BAD_INPUT),
    ((boto.InvalidConfigError,), "Mend that profile.", Exit.BAD_INPUT),
    ((boto.NoCredentialsError, boto.PartialCredentialsError, boto.CredentialRetrievalError), _SIGN_IN, Exit.AWS),
    ((boto.SSOError, boto.LoginError, boto.TokenRetrievalError), _SIGN_IN, Exit.AWS),
    ((boto.ConnectionError, boto.HTTPClientError), "Check --region and the network, then try again.", Exit.AWS),
]


def explain(error: Exception) -> CommandError | None:
    """The error as a line for the user, or None for a bug, which should show its traceback."""
    match error:
        case CommandError():
            return error
        case InputError():
            return CommandError(str(error), Exit.BAD_INPUT)
        case TableBusyError() | NewerFormatError():
            return CommandError(str(error), Exit.AWS)
        case EOFError():  # from botocore's question
            return CommandError("No MFA code was given. Run the command on a terminal.", Exit.AWS)
        case LeaseLostError():
            return CommandError(f"AWS was so slow that the lease on {error} ran out. Try again.", Exit.AWS)
    try:
        with translated():
            raise error
    except AwsError as failure:
        return _explain_aws(failure)
    except Exception:
        return None


def _explain_aws(error: AwsError) -> CommandError:
    for kinds, fix, exit_code in _FIXES:
        if isinstance(error.__cause__, kinds):
            return CommandError(f"{error.message.rstrip('.')}. {fix}", exit_code)
    if any(code in error.code for code in _BAD_CREDENTIALS):
        fix = _SIGN_IN
    elif any(code in error.code for code in _UNKNOWN_CREDENTIALS):
        fix = f"{_SIGN_IN} Or the account has not enabled this Region."
    elif error.fault == Fault.DENIED:
        fix = f"Allow {error.operation} to your role (see docs/reference/commands.md), or pick another --profile."
    elif error.fault == Fault.REFUSED:
        fix = ""
    else:
        fix = "Try again."
    return CommandError(f"{error}. {fix}", Exit.AWS)
