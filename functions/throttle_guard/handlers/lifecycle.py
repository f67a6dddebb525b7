"""A CloudFormation custom resource that says goodbye when the guard is removed. It changes no table."""

import os
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard import farewell
from throttle_guard.core.fleet import Fleet
from throttle_guard.core.names import DELIVERY_WAIT_VARIABLE
from throttle_guard.guard import Guard, log
from throttle_guard.handlers.custom_resource import responding
from throttle_guard.handlers.runtime import invocation
from throttle_guard.retry import retrying

PHYSICAL_ID = "throttle-guard"  # with another, an update would send a false "removed" message


def handler(event: dict[str, Any], context: LambdaContext, guard: Guard | None = None) -> None:
    with responding(event, context, PHYSICAL_ID) as seconds:
        if event["RequestType"] != "Delete":
            return
        wait_seconds = float(os.environ[DELIVERY_WAIT_VARIABLE])
        with invocation(context, guard) as guard:
            deadline = guard.clock.now() + seconds - wait_seconds
            farewell.send(guard, deadline)
            _note_removal(guard, deadline)
            # The topics are deleted as soon as CloudFormation has its response, and what SNS has not delivered by then
            # may be lost. https://docs.aws.amazon.com/sns/latest/api/API_DeleteTopic.html
            guard.clock.sleep(wait_seconds)


def _note_removal(guard: Guard, deadline: float) -> None:
    """The ledger outlives the stack, so this is how the command line learns that the guard is gone."""

    def note(fleet: Fleet) -> None:
        fleet.removed_at = guard.clock.now()

    try:
        retrying(guard.clock, deadline)(guard.ledger.update_fleet, note)
    except Exception:  # whatever is wrong with the ledger, the last message still needs its time to be delivered
        log.exception("The removal could not be noted in the ledger")
