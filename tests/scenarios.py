"""Small scenarios for tests, written as the TOML would be."""

import json

from throttle_guard import names
from throttle_guard.context import Context
from throttle_guard_sim.cloud.account import ACCOUNT, RefusedError
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller, Simulation

BILLS = ("cost_usd", "cost_by_the_hour_usd")


def surge(low, high, start=5, end=25):
    return [[0, low], [start, low], [start, high], [end, high], [end, low]]


def on_demand(name="orders", profile="reversible", **write):
    return _table(name, "on-demand", profile, write)


def provisioned(name="orders", profile="reversible", **write):
    return _table(name, "provisioned", profile, write)


def _table(name, mode, profile, write):
    return {"name": name, "mode": mode, "tags": {names.TAG_KEY: profile} if profile else {}, "write": write}


def capped(name="orders", profile="reversible", end=25):
    """An on-demand table whose load is four times its maximum from minute 5."""
    return on_demand(name, profile, maximum=500, traffic=surge(100, 2000, end=end))


def with_tag_profiles(config):
    """A tag may then name any profile."""
    return {"tag_profiles": ["reversible", "anticipating", "full", *config.get("profiles", ())]} | config


def scenario(*tables, minutes=120, config=None, **rest):
    config = with_tag_profiles(config or {})
    return Scenario.model_validate({"minutes": minutes, "config": config, "tables": tables, **rest})


def simulation(*tables, controller=Controller.GUARD, **rest):
    return Simulation(scenario(*tables, **rest), controller)


def region_of(simulation, region=None):
    """Here and below, no Region means the first."""
    return simulation.cloud.region(region or simulation.region.name)


def context_of(simulation, region=None):
    """What the command line works with: the simulated account, and no topics."""
    there, scenario = region_of(simulation, region), simulation.scenario
    config = scenario.config_in(there.name) or scenario.config
    return Context.connect(there.wire.session(), {names.ACCOUNT_VARIABLE: ACCOUNT}, simulation, config)


def ledger_of(simulation, region=None):
    return context_of(simulation, region).ledger


def refusing(simulation, operation, *error, until=float("inf"), when=lambda request: True):
    """AWS answers `operation` with `error`, up to the minute `until`."""

    def intercept(answer, call):
        if call.operation == operation and simulation.account.second < 60 * until and when(call.request):
            raise RefusedError(*error)
        return answer(call)

    simulation.region.wire.interceptors.append(intercept)
    return simulation


def with_topic(simulation, form, region=None):
    """Also publish in another form. Returns a function that gives the bodies so far."""
    there = region_of(simulation, region)
    topic = there.account.arn("sns", form)
    simulation.guards[there.name].environment[names.TOPIC_VARIABLES[form]] = topic
    return lambda: [json.loads(sent.body) for sent in there.sns.notifications if sent.topic == topic]


def changes(simulation, setting=None, region=None):
    """The guard's changes as (minute, new value), or as (minute, setting, new value) if no setting is named."""
    made = [change for change in region_of(simulation, region).account.changes if change.by == "guard"]
    if setting is None:
        return [(round(change.second / 60, 1), change.setting, change.new) for change in made]
    return [(round(change.second / 60, 1), change.new) for change in made if change.setting == setting]


def messages(simulation, region=None, **attributes):
    published = region_of(simulation, region).sns.notifications
    return [sent for sent in published if attributes.items() <= sent.attributes.items()]


def text(simulation, **attributes):
    return "\n".join(f"{sent.subject}\n{sent.body}" for sent in messages(simulation, **attributes))


def throttled_share(simulation):
    result = simulation.result()
    return result["throttled_units"] / result["requested_units"]


def extra_usd(guarded, alone):
    """What the guard adds to a result, on whichever bill that is more."""
    return max(guarded[bill] - alone[bill] for bill in BILLS)


def pages(simulation, region=None):
    return messages(simulation, region, severity="page")


def minutes_of(sent):
    return [round(each.second / 60) for each in sent]


def lane(simulation, index=None, direction="write", table="orders", region=None):
    return region_of(simulation, region).account.resource(table, index).lanes[direction]
