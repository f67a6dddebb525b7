"""What the benchmark compares: each of the simulator's controllers, and the guard as a new user sets it up."""

from dataclasses import dataclass

from throttle_guard.core.config import Config
from throttle_guard_sim.simulation import Controller


@dataclass(frozen=True, eq=False)  # hashed by identity, because a Config cannot be
class Contender:
    name: str
    description: str
    controller: Controller
    config: Config | None = None  # takes the place of the scenario's own


# The README's quick start opts tables in to this profile, leaves the budgets at their defaults, and has no client hook.
QUICK_START_CONFIG = Config(default_profile="reversible")
ANTICIPATING_CONFIG = Config(default_profile="anticipating")

NONE = Contender("none", "Auto scaling alone", Controller.NONE)
QUICK_START = Contender("quick-start", "The guard as in the quick start", Controller.GUARD, QUICK_START_CONFIG)
ANTICIPATING = Contender(
    "anticipating", "The guard, anticipating, at default budgets", Controller.GUARD, ANTICIPATING_CONFIG
)
GUARD = Contender("guard", "The guard", Controller.GUARD)
GUARD_HOOK = Contender("guard-hook", "The guard and the client hook", Controller.GUARD_HOOK)
PROPORTIONAL = Contender("proportional", "dynamodb-lambda-autoscale's rule", Controller.PROPORTIONAL)
STEPWISE = Contender("stepwise", "dynamic-dynamodb's rule, tuned", Controller.STEPWISE)
ON_DEMAND = Contender("on-demand", "Always on-demand", Controller.ON_DEMAND)

GUARDS = (QUICK_START, ANTICIPATING, GUARD, GUARD_HOOK)
CONTENDERS = (NONE, *GUARDS, PROPORTIONAL, STEPWISE, ON_DEMAND)
