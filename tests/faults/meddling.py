"""What an owner may do at any moment."""

from functools import partial

from tests.faults.cases import TAGS
from throttle_guard_sim.cloud.physics import Resource
from throttle_guard_sim.scenario import IndexSpec, OwnerChange


class Meddler:
    def __init__(self, simulation, meddling):
        self._simulation, self._owner = simulation, simulation.owner
        self.config = simulation.scenario.config
        for each in meddling:
            simulation.clock.spawn(partial(self._meddle, each), 60 * each.minute)

    def _meddle(self, meddling):
        getattr(self, meddling.kind)(self._simulation.account.table(meddling.table), meddling.choice)

    def setting(self, table, choice):
        """Puts a setting back as a deploy would, or lowers it, or raises it."""
        declared = self._owner.declared[table.name]
        busiest = [key for key, value in declared.items() if isinstance(value, int) and value > 5]
        keys = busiest if busiest and choice % 4 else [key for key in declared if key[1] != "mode"]
        index, setting = key = keys[choice % len(keys)]
        if setting == "insights":
            to = ["off", "all-keys"][choice // 7 % 2]
        elif isinstance(value := declared[key], int) and value:
            to = [value, value // 2 + 1, 3 * value + 1][choice // 7 % 3]
        else:
            to = 777
        self._owner.make(OwnerChange(minute=0, table=table.name, index=index, setting=setting, to=to))

    def mode(self, table, choice):
        to = "provisioned" if table.on_demand else "on-demand"
        self._owner.make(OwnerChange(minute=0, table=table.name, setting="mode", to=to))

    def tag(self, table, choice):
        tag = TAGS[choice % len(TAGS)]
        table.tags = {"throttle-guard": tag} if tag else {}

    def profile(self, table, choice):
        tables = self.config.tables | {table.name: ["off", "observe", "reversible", "tight"][choice % 4]}
        self.config = type(self.config).model_validate(self.config.model_dump(exclude_unset=True) | {"tables": tables})
        self._simulation.guard.redeploy(self.config)

    def index(self, table, choice):
        if table.switching:
            return
        declared = self._owner.declared[table.name]
        if "by-status" in table.resources:
            del table.resources["by-status"]
            self._owner.declared[table.name] = {key: value for key, value in declared.items() if key[0] != "by-status"}
        elif not any(key[0] for key in self._owner.live(table)) and not table.spec.indexes:
            spec = IndexSpec(name="by-status", write={} if table.on_demand else {"capacity": 300})
            table.resources["by-status"] = Resource(table, "by-status", spec, self._simulation.scenario.aws)
            if not table.on_demand or declared[None, "mode"] == "on-demand":
                declared |= {key: value for key, value in self._owner.live(table).items() if key[0]}

    def recreate(self, table, choice):
        """Its scaling targets stay as they are."""
        account, before = self._simulation.account, self._owner.declared[table.name]
        account.drop_table(table.name)
        live = self._owner.live(account.add_table(table.name, table.spec))
        self._owner.declared[table.name] = live | {
            key: before[key] for key in before if key[1].endswith((".min", ".max"))
        }
