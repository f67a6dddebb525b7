"""Plays a case to its end, and holds the guard to its promises. It judges by the simulator's facts, not the guard's."""

from collections import defaultdict
from random import Random

from tests import scenarios
from tests.faults.cases import ROUGH_MINUTES
from tests.faults.injection import BLOCKING, CHANGES, STALE_SECONDS, STALL_SECONDS, Injector, is_ledger
from tests.faults.meddling import Meddler
from throttle_guard.core import text
from throttle_guard.messages.forms import notice_json
from throttle_guard_sim.cloud.physics import USD_PER_REQUEST_UNIT, USD_PER_UNIT_HOUR
from throttle_guard_sim.cloud.scaling import key_of
from throttle_guard_sim.deployment import running
from throttle_guard_sim.simulation import Controller, Simulation

ALLOWED_FIELDS = {"TableName", "BillingMode", "GlobalSecondaryIndexUpdates", "IndexName"}
ALLOWED_FIELDS |= {"ProvisionedThroughput", "OnDemandThroughput", "WarmThroughput"}
REMEDIES = {
    "maximum": {"raise-maximum", "switch-mode"},
    "capacity": {"raise-capacity"},
    "min": {"raise-capacity"},
    "max": {"raise-capacity"},
    "warm": {"prewarm"},
    "mode": {"switch-mode"},
    "insights": {"find-hot-keys"},
}
LONGEST_HOURS = 28


class Trial:
    def __init__(self, case):
        self.case = case
        scenario = scenarios.scenario(
            *case.scenario["tables"], **{k: case.scenario.get(k, {}) for k in ("config", "aws")}
        )
        self.simulation = Simulation(scenario, Controller.GUARD_HOOK if case.has_hook else Controller.GUARD)
        self.account, self.owner = self.simulation.account, self.simulation.owner
        self.broken = []
        self._announced = scenarios.with_topic(self.simulation, "json")
        self._ledger = scenarios.ledger_of(self.simulation)
        self._meddler = Meddler(self.simulation, case.meddling)
        self._profiles = defaultdict(list)  # each table's, as they were at each call
        self._raced = set()
        self._has_stalls = any(fault.kind == "stall" for fault in case.faults)
        self.simulation.region.wire.interceptors.insert(0, self._watch)
        self.injector = Injector(self.simulation, case.faults, Random(case.seed))

    def run(self):
        self.simulation.run(ROUGH_MINUTES)
        self._settle()
        self._check_budgets()
        self._check_way_back()
        self._check_announcements()
        assert not self.broken, "\n".join([*self.broken, "", *map(str, self.account.changes)])
        return self

    def _settle(self):
        """Most of the timer's ticks are lost from here on, which saves time and must not matter."""
        guard = self.simulation.guard
        while self.account.second < LONGEST_HOURS * 3600:
            guard.is_running = False
            self.simulation.sleep(3 * 60 if self.account.second < 3 * 3600 else 29 * 60)
            guard.is_running = True
            self.simulation.sleep(60)
            records = [record for name in self.account.tables if (record := self._ledger.record(name))]
            is_busy = any(r.outbox or any(h.asks for h in r.holds) for r in records) or any(self._ledger.mail())
            if not (is_busy or self._unexplained_drift() or any(t.switching for t in self.account.tables.values())):
                break
        self.simulation.sleep(0)

    def _watch(self, answer, call):
        if not running.get():
            return answer(call)
        if call.operation == "Scan":
            self.broken.append("The ledger was scanned.")
        if call.operation == "DescribeTable" or not self._profiles:
            for name, table in self.account.tables.items():
                profile, _ = self._meddler.config.profile_for(name, table.tags.get("throttle-guard"))
                self._profiles[name] = [*self._recent_profiles(name), (self.account.second, profile)]
        if call.operation not in CHANGES:
            return answer(call)
        parts = [call.request, *(each["Update"] for each in call.request.get("GlobalSecondaryIndexUpdates", ()))]
        if is_ledger(call) or (call.operation == "UpdateTable" and {f for p in parts for f in p} - ALLOWED_FIELDS):
            self.broken.append(f"1: {call} goes beyond throughput and billing.")
        known = len(self.account.changes)
        reply = answer(call)
        for change in self.account.changes[known:]:
            if change.by == "guard" and change.table and not self._is_race(change):
                self._check_change(change, call)
        return reply

    def _recent_profiles(self, table):
        since = self.account.second - 90 - 3 * STALL_SECONDS * self._has_stalls
        return [(second, profile) for second, profile in self._profiles[table] if second >= since]

    def _is_race(self, change):
        """DynamoDB has no conditional update, so a change between the guard's last look and its call can be lost."""
        window = 4 * self.account.aws.call_seconds + 2 * STALL_SECONDS * self._has_stalls
        window += STALE_SECONDS * any(fault.kind == "stale_description" for fault in self.case.faults)
        moments = [c.second for c in self.account.changes if c.by == "owner" and c.table == change.table]
        moments.append(self.account.tables[change.table].created_at - self.simulation.clock.start or -1e9)
        if any(change.second - window <= moment for moment in moments):
            self._raced.add(change.table)
        return change.table in self._raced

    def _check_change(self, change, call):
        declared, knob = self.owner.declared[change.table], change.setting.rpartition(".")[2]
        owners = declared.get((change.index, change.setting))
        is_switch = "BillingMode" in call.request
        is_restore = (
            change.new == owners or call.request.get("BillingMode") == "PROVISIONED" == declared[None, "mode"].upper()
        )
        remedies = {remedy for _, profile in self._profiles[change.table] for remedy in profile.remedies}
        is_trim = isinstance(change.old, int) and isinstance(change.new, int) and change.new < change.old
        if not (is_restore or is_trim or remedies & REMEDIES[knob]):
            self.broken.append(f"1: {change} is not allowed by the table's profile.")
        if isinstance(owners, int) and isinstance(change.new, int) and change.new < owners:
            self.broken.append(f"3: {change} is below the owner's {owners}.")
        if knob == "maximum" and owners is None and change.new and declared[None, "mode"] == "on-demand":
            self.broken.append(f"3: {change} caps a table that its owner left without a maximum.")
        if change.setting == "mode" and change.new == "on-demand":
            self._check_switch(change)
        if isinstance(owners, int) and not (is_restore or is_trim or is_switch):
            self._check_raise(change, knob, owners)

    def _check_switch(self, change):
        allowed = max(profile.switches_per_day for _, profile in self._profiles[change.table])
        if sum(at > self.simulation.now() - 86400 for at in self.account.tables[change.table].switches) >= allowed:
            self.broken.append(f"2: {change} passes the switches allowed in a day.")

    def _check_raise(self, change, knob, owners):
        way = change.setting.partition(".")[0]
        price = 3600 * USD_PER_REQUEST_UNIT[way] if knob == "maximum" else USD_PER_UNIT_HOUR[way]
        hourly = max(profile.max_extra_usd_per_hour for _, profile in self._profiles[change.table])
        if knob != "min" and (change.new - owners) * price > hourly + 0.01:
            self.broken.append(f"2: {change} passes the hourly budget.")
        if knob in ("capacity", "min") and self._committed_units(way) > 0.8 * self.account.aws.account_quota + 1:
            self.broken.append(f"2: {change} takes the account past 80% of its quota.")

    def _committed_units(self, way):
        """What the guard has asked for, and what others had a few minutes ago and have still."""
        born = {name: table.created_at - self.simulation.clock.start for name, table in self.account.tables.items()}
        changes = [c for c in self.account.changes if c.setting.startswith(way) and c.second >= born.get(c.table, 0)]
        asked = {(c.table, c.index): c.new for c in changes if c.setting == f"{way}.capacity"}
        by_guard = {(c.table, c.index) for c in changes if c.by == "guard"}
        units = 0
        for table in self.account.tables.values():
            for index, resource in table.resources.items() if not (table.on_demand or table.switching) else ():
                lane = resource.lanes[way]
                target = self.simulation.region.scaling.targets.get(key_of(lane))
                ours = (target.min if target else asked.get((table.name, index), 0)) * ((table.name, index) in by_guard)
                units += max(ours, min(lane.capacity, lane.capacity_in(int(self.account.second // 60) - 2)))
        return units

    def _check_budgets(self):
        if self.case.meddling or any(fault.kind in BLOCKING for fault in self.case.faults):
            return
        without = Simulation(self.simulation.scenario, Controller.NONE).run(self.account.second / 60)
        config, extra = self.simulation.scenario.config, {}
        for name, table in self.account.tables.items():
            extra[name] = table.cost_usd - without.account.tables[name].cost_usd
            extra[name] -= self._left_to_auto_scaling(table, without.account.tables[name])
            if warmed := [c for c in self.simulation.changes if c.table == name and c.setting.endswith("warm")]:
                # Only its charge counts: the traffic that it lets through is within the owner's own settings.
                extra[name] = sum((c.new - c.old) * USD_PER_UNIT_HOUR[c.setting.partition(".")[0]] for c in warmed)
            if extra[name] > config.profile_for(name, table.tags.get("throttle-guard"))[0].max_extra_usd_per_day:
                self.broken.append(f"2: {name} cost ${extra[name]:.2f} extra, past its daily budget.")
        if sum(extra.values()) > config.daily_budget_usd:
            self.broken.append(f"2: the tables cost ${sum(extra.values()):.2f} extra, past the shared budget.")

    def _left_to_auto_scaling(self, table, without):
        """Capacity that the owner's auto scaling keeps for live traffic, after its time to scale in, is theirs."""
        last = max((change.second for change in self.simulation.changes if change.table == table.name), default=0)
        return sum(
            (ours.capacity_in(minute) - theirs.capacity_in(minute)) * USD_PER_UNIT_HOUR[ours.way] / 60
            for ours, theirs in zip(table.lanes, without.lanes, strict=True)
            if ours.spec.auto_scaling and not table.switches
            for minute in range(int(last // 60) + 16, int(self.account.second // 60))
        )

    def _notices(self):
        return [notice for message in self._announced() for notice in message["notices"]]

    def _unexplained_drift(self):
        drift = [change for change in self.owner.drift() if change.table not in self._raced]
        left = [notice for notice in self._notices() if notice["event"] == "left"] if drift else []
        return [
            change
            for change in drift
            if not any(
                "capacity mode" in notice["headline"] or text.value(change.new) in notice["headline"] + notice["detail"]
                for notice in left
                if notice["table"] == change.table
            )
        ]

    def _check_way_back(self):
        self.broken += [f"4: {change} was left, and nobody was told." for change in self._unexplained_drift()]
        blind = [f for f in self.case.faults if f.kind == "unreadable_metrics" and f.chance == 1]
        for name in self.account.tables if len(self.case.faults) == len(blind) else ():
            for notice in self._ledger.history(name):
                minute = (notice.at - self.simulation.clock.start) / 60
                is_quiet = any(change.motive == "quiet" for change in notice.changes)
                if is_quiet and any(fault.start + 1 < minute < fault.start + fault.minutes for fault in blind):
                    self.broken.append(f"3: {notice.headline}, while the metrics were unreadable.")

    def _check_announcements(self):
        recorded = [notice_json(name, notice) for name in self.account.tables for notice in self._ledger.history(name)]
        for where, notices in (("the ledger", recorded), ("any message", self._notices())):
            told = {
                (table, change["index"], change["setting"].replace("account_", ""), change["to"])
                for notice in notices
                for change in notice["changes"]
                for table in (notice["table"], None)
            }
            self.broken += [
                f"5: {change} is not in {where}."
                for change in self.simulation.changes
                if (change.table, change.index, change.setting, change.new) not in told
                and change.table not in self._raced
            ]
