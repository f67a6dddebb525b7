"""What a failed call to AWS means for the guard."""

from dataclasses import dataclass
from enum import Enum, auto


class Fault(Enum):
    UNKNOWN = auto()  # no answer, or a server error: the call may have taken effect
    PASSING = auto()  # read again, and try again
    LATER = auto()  # a daily allowance is used up
    ALREADY_REQUESTED = auto()  # a request for this quota is already open
    DENIED = auto()
    REFUSED = auto()

    @property
    def passes_by_itself(self) -> bool:
        return self in (Fault.UNKNOWN, Fault.PASSING, Fault.LATER)


@dataclass(frozen=True)
class Failure:
    fault: Fault
    message: str  # in AWS's words
    fix: str = ""  # what a person can do about a denied call
