"""What an owner may do at any moment."""

from collections import defaultdict
from functools import partial

from tests.faults.cases import TAGS
from tests.scenarios import region_of
from throttle_guard_sim.cloud.physics import Resource
from throttle_guard_sim.scenario import IndexSpec, OwnerChange


class Meddler:
    def __init__(self, simulation, meddling):
        self._simulation, self._owner = simulation, simulation.owner
        self._of_dropped_indexes = defaultdict(dict)  # by table; their scaling targets stay
        self.configs = {region: simulation.scenario.config_in(region) for region in simulation.guards}
        for each in meddling:
            simulation.clock.spawn(partial(self._meddle, each), 60 * each.minute)

    def _meddle(self, meddling):
        account = region_of(self._simulation, meddling.region).account
        if meddling.table in account.tables:  # a replica may be gone, or yet to come
            getattr(self, meddling.kind)(account.table(meddling.table), meddling.choice)

    def _make(self, table, **change):
        self._owner.make(OwnerChange(minute=0, region=table.region, table=table.name, **change))

    def setting(self, table, choice):
        """Puts a setting back as a deploy would, or lowers it, or raises it."""
        declared = self._owner.declared_of(table)
        busiest = [key for key, value in declared.items() if isinstance(value, int) and value > 5]
        keys = busiest if busiest and choice % 4 else [key for key in declared if key[1] != "mode"]
        index, setting = key = keys[choice % len(keys)]
        if setting == "insights":
            to = ["off", "all-keys"][choice // 7 % 2]
        elif isinstance(value := declared[key], int) and value:
            to = [value, value // 2 + 1, 3 * value + 1][choice // 7 % 3]
        else:
            to = 777
        self._make(table, index=index, setting=setting, to=to)

    def mode(self, table, choice):
        to = "provisioned" if table.on_demand else "on-demand"
        self._make(table, setting="mode", to=to)

    def tag(self, table, choice):
        tag = TAGS[choice % len(TAGS)]
        table.tags = {"throttle-guard": tag} if tag else {}

    def profile(self, table, choice):
        if not (config := self.configs.get(table.region)):
            return
        tables = config.tables | {table.name: ["off", "observe", "reversible", "tight"][choice % 4]}
        self.configs[table.region] = config.model_validate(config.model_dump(exclude_unset=True) | {"tables": tables})
        self._simulation.guards[table.region].redeploy(self.configs[table.region])

    def index(self, table, choice):
        global_table = self._simulation.cloud.global_tables.of(table)
        if not table.switching:
            for each in (table, *(peer.table for peer in (global_table.peers_of(table) if global_table else ()))):
                self._add_or_drop_index(each)

    def _add_or_drop_index(self, table):
        declared = self._owner.declared_of(table)
        if "by-status" in table.resources:
            del table.resources["by-status"]
            for key in [key for key in declared if key[0] == "by-status"]:
                self._of_dropped_indexes[table.name][key] = declared.pop(key)
        elif not any(key[0] for key in self._owner.live(table)) and not table.spec.indexes:
            spec = IndexSpec(name="by-status", write={} if table.on_demand else {"capacity": 300})
            table.resources["by-status"] = Resource(table, "by-status", spec, self._simulation.scenario.aws)
            if not table.on_demand or declared[None, "mode"] == "on-demand":
                declared |= {key: value for key, value in self._owner.live(table).items() if key[0]}

    def recreate(self, table, choice):
        """Its scaling targets stay as they are."""
        account, before = (
            self._simulation.account,
            self._of_dropped_indexes[table.name] | self._owner.declared[table.name],
        )
        account.drop_table(table.name)
        live = self._owner.live(account.add_table(table.name, table.spec))
        self._owner.declared[table.name] = live | {
            key: before[key] for key in before if key[1].endswith((".min", ".max"))
        }
