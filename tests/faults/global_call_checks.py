"""What has to hold, beyond the promises for any table, at each call that a guard of a global table makes."""

from tests.faults.injection import CHANGES, parts_of
from throttle_guard_sim.cloud.scaling import key_of
from throttle_guard_sim.deployment import running

READS = ("Describe", "List", "Get")
# How long a guard may take to learn that a peer's is away: a visit or two, or the timer's silence on top of that.
NOTICE_MINUTES = {"paused": 5, "down": 20}


class GlobalCallChecker:
    def __init__(self, trial, region, calls):
        self._trial, self._region, self._calls = trial, region, calls
        self._global_tables = trial.simulation.cloud.global_tables
        region.wire.interceptors.insert(0, self._watch)

    def _watch(self, answer, call):
        if running.get() and call.region != self._region.name and not call.operation.startswith(READS):
            self._trial.broken.append(f"1: {self._region.name} sent {call} to another Region.")
        if not running.get() or call.operation not in CHANGES:
            return answer(call)
        known = {name: len(region.account.changes) for name, region in self._trial.simulation.regions.items()}
        reply = answer(call)
        made = [change for change in self._region.account.changes[known[self._region.name] :] if change.by == "guard"]
        for change in made:
            if change.table is None and all(map(self._peers, self._region.account.tables)):
                self._trial.broken.append(f"1: {change} asks for quota for a global table.")
            if change.table and self._peers(change.table) and not self._calls.is_race(change):
                self._trial.broken += self._complaints(change)
                self._trial.broken += _needless_members(call, change, made)
        return reply

    def _peers(self, name):
        table = self._region.account.tables[name]
        global_table = self._global_tables.of(table)
        return global_table.peers_of(table) if global_table else []

    def _complaints(self, change):
        kind, home = change.setting.rpartition(".")[2], self._home_of(self._region.name)
        is_raise = kind == "warm" or (isinstance(change.old, int) and (change.new or 0) > change.old)
        if home is None or self._global_tables.named(change.table).kind != "same-account":
            yield f"1: {change} is to a global table that is only to be reported on."
        if kind in ("capacity", "mode"):
            yield f"1: {change} overwrites the other Regions' own settings."
        if kind in ("maximum", "warm") and is_raise and home != self._region.name:
            yield f"1: {change} is for {home} to make."
        if kind == "maximum":
            yield from self._about_a_maximum(change, is_raise)
        if change.setting in ("write.min", "write.max") and is_raise and change.new > self._owners(change):
            yield from self._about_write_bounds(change)

    def _home_of(self, region):
        return next(iter(self._trial.meddler.configs[region].global_tables.home_regions), None)

    def _owners(self, change):
        return self._trial.owner.declared_in[change.region][change.table].get((change.index, change.setting)) or 0

    def _about_a_maximum(self, change, is_raise):
        place = change.table, change.index, change.setting
        earlier = [each for each in self._trial.every_change if (each.table, each.index, each.setting) == place]
        last = next((each for each in reversed(earlier) if each.by != "replication" and each is not change), None)
        if (
            is_raise
            and last
            and last.by == "guard"
            and last.region != change.region
            and last.new != self._owners(change)
        ):
            yield f"4: {change} builds on the raise that {last.region} holds."
        for peer in self._peers(change.table):
            reads = peer.table.resources[change.index].lanes["read"].stated_maximum
            owners = self._trial.owner.declared_of(peer.table).get((change.index, "read.maximum"))
            if reads and reads < (owners or float("inf")):
                yield f"4: {change} leaves the read maximum in {peer.table.region} below the owner's."

    def _about_write_bounds(self, change):
        peers = self._peers(change.table)
        if change.new > min(account.aws.table_quota for account in (self._region.account, *(p.account for p in peers))):
            yield f"2: {change} passes a Region's quota."
        for peer in peers:
            lane = peer.table.resources[change.index].lanes["write"]
            target = peer.scaling.targets.get(key_of(lane))
            if not self._may_follow(peer) and change.new > (most := target.max if target else lane.capacity):
                yield f"2: {change} passes the {most} that {peer.table.region} can follow."

    def _may_follow(self, peer):
        """False only if the peer has no working guard, and this guard has had the chance to know that."""
        trial, region = self._trial, peer.table.region
        if trial.case.unreachable or trial.case.is_meddled_with(peer.table.name):
            return region in trial.guards or trial.case.is_meddled_with(peer.table.name)
        if region not in trial.guards or self._home_of(region) is None:
            return False
        profile, _ = trial.meddler.configs[region].profile_for(peer.table.name, peer.table.tags.get("throttle-guard"))
        is_away = any(trial.absences.has_lasted(region, kind, minutes) for kind, minutes in NOTICE_MINUTES.items())
        return "raise-capacity" in profile.remedies and not is_away


def _needless_members(call, change, made):
    """A maximum that is sent along unchanged still overwrites the other Regions'."""
    sent = sum(
        len(part.get("OnDemandThroughput", ())) for part in parts_of(call) if part.get("IndexName") == change.index
    )
    if sent > sum(each.index == change.index for each in made):
        yield f"4: {call} sends a maximum that it does not change."
