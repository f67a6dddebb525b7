"""An owner who runs the real `advise` when the history ends, and does as it says."""

from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

from throttle_guard.core.config import Config
from throttle_guard_cli.advise import account
from throttle_guard_cli.advise.document import changes_json
from throttle_guard_cli.advise.model import AccountAdvice, Question
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.options import MOST_DAYS
from throttle_guard_sim.cloud.account import ACCOUNT
from throttle_guard_sim.cloud.clock import VirtualClock
from throttle_guard_sim.cloud.cloud import Cloud
from throttle_guard_sim.owner import Owner


def ask(cloud: Cloud, region: str, config: Config, has_hook: bool) -> AccountAdvice:
    """Its calls come from threads, which must not move the clock, so they take no time."""
    connection = Connection(cloud.region(region).wire.session(), cloud.clock, ACCOUNT)
    with ExitStack() as stack:
        for there in (each.account for each in cloud.regions.values()):
            stack.enter_context(patch.object(there, "aws", there.aws.model_copy(update={"call_seconds": 0})))
        return account.advise(connection, Question(None, MOST_DAYS, has_hook, config))


def follow(advice: AccountAdvice, owner: Owner, clock: VirtualClock, config: Config) -> Config:
    """Starts the tables' changes. Returns `config` with any profile and budgets that the advice counts on."""
    followed = config.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    for number, table in enumerate(advice.tables):
        if wanted := {(each["index"], each["setting"]): each["to"] for each in changes_json(table.difference)}:
            clock.spawn(partial(owner.reconfigure, table.table, wanted))
        if needs := table.needs:
            profile = needs.profile if needs.has_room else f"advised-{number}"
            followed.setdefault("tables", {})[table.table] = profile
            if not needs.has_room:
                followed.setdefault("profiles", {})[profile] = {"extends": needs.profile, **needs.budgets}
    return Config.model_validate(followed)
