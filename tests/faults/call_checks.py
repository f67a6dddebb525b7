"""The promises that have to hold at each call that the guard makes."""

from collections import defaultdict

from tests.faults.injection import CHANGES, STALE_SECONDS, STALL_SECONDS, is_ledger, parts_of
from throttle_guard.names import FUNCTION_TIMEOUT_SECONDS
from throttle_guard_sim.cloud.physics import USD_PER_REQUEST_UNIT, USD_PER_UNIT_HOUR
from throttle_guard_sim.cloud.scaling import key_of
from throttle_guard_sim.deployment import running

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


class CallChecker:
    def __init__(self, trial, region):
        self._trial, self._region, self.simulation, self.case = trial, region, trial.simulation, trial.case
        self.account, self.broken = region.account, trial.broken
        self._declared = trial.owner.declared_in[region.name]
        self._profiles = defaultdict(list)  # each table's, as they were at each call
        fault_kinds = {fault.kind for fault in self.case.faults}
        self._stall_seconds = STALL_SECONDS if "stall" in fault_kinds else 0
        self._stale_seconds = STALE_SECONDS if "stale_description" in fault_kinds else 0
        self._capacity_before = {}  # of each auto-scaled lane, as the guard raised its minimum
        region.wire.interceptors.insert(0, self._watch)

    def _watch(self, answer, call):
        if not running.get():
            return answer(call)
        if call.operation == "Scan":
            self.broken.append("The ledger was scanned.")
        if call.operation == "DescribeTable" or not self._profiles:
            for name, table in self.account.tables.items():
                profile, _ = self._trial.meddler.configs[self._region.name].profile_for(
                    name, table.tags.get("throttle-guard")
                )
                self._profiles[name] = [*self._recent_profiles(name), (self.account.second, profile)]
        if call.operation not in CHANGES:
            return answer(call)
        fields = {field for part in parts_of(call) for field in part}
        if is_ledger(call) or (call.operation == "UpdateTable" and fields - ALLOWED_FIELDS):
            self.broken.append(f"1: {call} goes beyond throughput and billing.")
        known = len(self.account.changes)
        reply = answer(call)
        for change in self.account.changes[known:]:
            if change.by == "guard" and change.table and not self.is_race(change):
                self._check_change(change, call)
        return reply

    def _recent_profiles(self, table):
        since = self.account.second - FUNCTION_TIMEOUT_SECONDS - 3 * self._stall_seconds
        return [(second, profile) for second, profile in self._profiles[table] if second >= since]

    def is_race(self, change):
        """DynamoDB has no conditional update, so a change between the guard's last look and its call can be lost."""
        window = 4 * self.account.aws.call_seconds + 2 * self._stall_seconds + self._stale_seconds
        moments = [each.second for each in self._trial.every_change if (each.by, each.table) == ("owner", change.table)]
        created = [table.created_at for table in self._trial.tables if table.name == change.table]
        moments += [second for at in created if (second := at - self.simulation.clock.start)]  # again, or as a replica
        if any(change.second - window <= moment for moment in moments):
            self._trial.raced.add(change.table)
        return change.table in self._trial.raced

    def _check_change(self, change, call):
        declared, kind = self._declared[change.table], change.setting.rpartition(".")[2]
        owners = declared.get((change.index, change.setting))
        is_switch = "BillingMode" in call.request
        is_restore = (
            change.new == owners or call.request.get("BillingMode") == "PROVISIONED" == declared[None, "mode"].upper()
        )
        remedies = {remedy for _, profile in self._profiles[change.table] for remedy in profile.remedies}
        is_trim = isinstance(change.old, int) and isinstance(change.new, int) and change.new < change.old
        if not (is_restore or is_trim or remedies & REMEDIES[kind]):
            self.broken.append(f"1: {change} is not allowed by the table's profile.")
        if isinstance(owners, int) and isinstance(change.new, int) and change.new < owners:
            self.broken.append(f"4: {change} is below the owner's {owners}.")
        if kind == "maximum" and owners is None and change.new and declared[None, "mode"] == "on-demand":
            self.broken.append(f"4: {change} caps a table that its owner left without a maximum.")
        if change.setting == "mode" and change.new == "on-demand":
            self._check_switch(change)
        if isinstance(owners, int) and not (is_restore or is_trim or is_switch):
            self._check_raise(change, kind, owners)

    def _check_switch(self, change):
        allowed = max(profile.switches_per_day for _, profile in self._profiles[change.table])
        if sum(at > self.simulation.now() - 86400 for at in self.account.tables[change.table].switches) >= allowed:
            self.broken.append(f"3: {change} passes the switches allowed in a day.")

    def _check_raise(self, change, kind, owners):
        direction = change.setting.partition(".")[0]
        price = 3600 * USD_PER_REQUEST_UNIT[direction] if kind == "maximum" else USD_PER_UNIT_HOUR[direction]
        hourly = max(profile.max_extra_usd_per_hour for _, profile in self._profiles[change.table])
        table = self.account.tables[change.table]
        if kind != "min" and (change.new - owners) * price * self._times_billed(table, direction) > hourly + 0.01:
            self.broken.append(f"3: {change} passes the hourly budget.")
        if kind == "min" and change.old == owners:
            lane = table.resources[change.index].lanes[direction]
            self._capacity_before[key_of(lane)] = lane.capacity
        is_left_alone = not (
            self.case.meddling or self.case.replica_changes or self.case.is_changed_by_owner(change.table)
        )
        if is_left_alone and (usd := self._extra_usd_per_hour(table)) > hourly + 0.01:
            self.broken.append(f"3: {change} takes the table's raises to ${usd:.2f} an hour, past the budget.")
        if kind in ("capacity", "min"):
            self._check_account_quota(change, table, direction)

    def _check_account_quota(self, change, table, direction):
        """Past 80% of the quota, a table's raises may take only 5% of what would be free without them."""
        quota, committed = self.account.aws.account_quota, self._committed_units(change, direction)
        raised = sum(self._raised_units(lane) for lane in table.lanes if lane.direction == direction)
        free = quota - (committed - raised)
        if committed > 0.8 * quota + 1 and raised > 0.05 * max(0, free) + 1:
            self.broken.append(
                f"3: {change} takes the account past 80% of its quota, with raises of {raised:,} and {free:,} free."
            )

    def _raised_units(self, lane):
        """What the guard has asked for above the owner's capacity, or above what auto scaling had before."""
        target = self._region.scaling.targets.get(key_of(lane))
        if not target:
            return max(0, self._capacity_above_owners(lane))
        owners = self._declared[lane.resource.table.name].get((lane.resource.index, f"{lane.direction}.min"), 0)
        return max(0, target.min - max(owners, self._capacity_before.get(key_of(lane), 0)))

    def _times_billed(self, table, direction):
        """A write is billed in every Region."""
        global_table = self.simulation.cloud.global_tables.of(table)
        return len(global_table.replicas) if global_table and direction == "write" else 1

    def _committed_units(self, raised, direction):
        """What the guard has asked for, and what others had a few minutes ago and have still.

        What the owner's auto scaling keeps above the `raised` minimum is not taken by that raise.
        """
        born = {name: table.created_at - self.simulation.clock.start for name, table in self.account.tables.items()}
        asked, by_guard = {}, set()
        for change in self.account.changes:
            if change.setting.startswith(direction) and change.second >= born.get(change.table, 0):
                if change.setting == f"{direction}.capacity":
                    asked[change.table, change.index] = change.new
                if change.by == "guard":
                    by_guard.add((change.table, change.index))
        units = 0
        for table in self.account.tables.values():
            if table.on_demand or table.switching:
                continue
            for index, resource in table.resources.items():
                lane = resource.lanes[direction]
                target = self._region.scaling.targets.get(key_of(lane))
                ours = 0
                if (table.name, index) in by_guard:
                    ours = target.min if target else asked.get((table.name, index), 0)
                theirs = min(lane.capacity, lane.capacity_in(int(self.account.second // 60) - 2))
                is_raised = (table.name, index) == (raised.table, raised.index)
                units += raised.new if is_raised else max(ours, theirs)
        return units

    def _extra_usd_per_hour(self, table):
        """What all of a table's raises together would cost, were they fully used."""
        declared = self._declared[table.name]
        if table.on_demand != (declared[None, "mode"] == "on-demand") or table.switching:
            return 0  # the check of the day's spend covers a switch
        usd = 0
        for lane in table.lanes:
            index, direction = lane.resource.index, lane.direction
            times = self._times_billed(table, direction)
            if not table.on_demand:
                usd += times * max(0, self._capacity_above_owners(lane)) * USD_PER_UNIT_HOUR[direction]
            elif direction == "read" or index is None:
                group = (
                    [each for each in table.lanes if each.direction == direction] if direction == "write" else [lane]
                )
                ours = self._billed_units({each: each.stated_maximum for each in group})
                setting = f"{direction}.maximum"
                owners = self._billed_units({each: declared.get((each.resource.index, setting)) for each in group})
                usd += times * max(0, ours - owners) * 3600 * USD_PER_REQUEST_UNIT[direction]
        return usd

    def _billed_units(self, maximums):
        """The most units a second that a group's lanes consume together, under these maximums. Each takes its share."""
        quota = self.account.aws.table_quota
        served = min((maximum or quota) / lane.spec.share for lane, maximum in maximums.items())
        return served * sum(lane.spec.share for lane in maximums)

    def _capacity_above_owners(self, lane):
        table, index = lane.resource.table.name, lane.resource.index
        target = self._region.scaling.targets.get(key_of(lane))
        setting = f"{lane.direction}.{'min' if target else 'capacity'}"
        owners = self._declared[table].get((index, setting), 0)
        if target:
            return target.min - max(owners, 0 if target.scales_in else self._capacity_before.get(key_of(lane), 0))
        for change in reversed(self.account.changes):
            if (change.table, change.index, change.setting) == (table, index, setting):
                return change.new - owners
        return 0
