"""What the benchmark compares. A guard has a built-in profile and the default budgets, whatever its scenario says."""

from dataclasses import dataclass

from throttle_guard.core.config import Config
from throttle_guard_sim.simulation import Controller


@dataclass(frozen=True, eq=False)  # hashed by identity, because a Config cannot be
class Contender:
    name: str
    description: str
    controller: Controller
    config: Config | None = None  # of a guard


RECOMMENDED = Config(default_profile="anticipating")

GUARD = Contender("guard", "The guard", Controller.GUARD, RECOMMENDED)
GUARD_HOOK = Contender("guard-hook", "The guard and the hook", Controller.GUARD_HOOK, RECOMMENDED)
ADVISED = Contender("advised", "As advised, with the guard", Controller.ADVISED, RECOMMENDED)
ADVISED_HOOK = Contender("advised-hook", "As advised, with both", Controller.ADVISED_HOOK, RECOMMENDED)
NONE = Contender("none", "Auto scaling alone", Controller.NONE)
STEPWISE = Contender("stepwise", "dynamic-dynamodb's rule", Controller.STEPWISE)
ON_DEMAND = Contender("on-demand", "Always on-demand", Controller.ON_DEMAND)
CONTENDERS = (GUARD, GUARD_HOOK, ADVISED, ADVISED_HOOK, NONE, STEPWISE, ON_DEMAND)

# These are played only when they are asked for.
REVERSIBLE = Contender("reversible", "The guard, reversible", Controller.GUARD, Config(default_profile="reversible"))
FULL = Contender("full", "The guard, full", Controller.GUARD, Config(default_profile="full"))
PROPORTIONAL = Contender("proportional", "dynamodb-lambda-autoscale's rule", Controller.PROPORTIONAL)
OTHERS = (REVERSIBLE, FULL, PROPORTIONAL)
