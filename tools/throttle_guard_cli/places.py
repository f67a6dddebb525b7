"""The accounts and Regions that `--profile` and `--region` name. Among several, one that fails stops no other."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from threading import Event
from typing import NamedTuple, TypeVar

import typer
from botocore import exceptions as boto

from throttle_guard.context import SystemClock
from throttle_guard.core import text
from throttle_guard_cli import sessions
from throttle_guard_cli.connection import Connection, Place, World
from throttle_guard_cli.failures import CommandError, Exit, explain
from throttle_guard_cli.layout import paragraph, printable
from throttle_guard_cli.options import Names
from throttle_guard_cli.output import Answer, Json
from throttle_guard_cli.threads import side_by_side

Result = TypeVar("Result")

# The errors after which a sign-in may still work through another Region's STS.
_REGIONAL_ERRORS = (boto.ConnectionError, boto.HTTPClientError, boto.InvalidRegionError, boto.ClientError)


class Failure(NamedTuple):
    place: Place
    error: CommandError

    @property
    def state(self) -> str:
        return "interrupted" if self.error.exit_code == Exit.INTERRUPTED else "FAILED"


def connect(ctx: typer.Context, profiles: Names, regions: Names) -> Connection:
    """For a command that works in one place."""
    places = Places(ctx, profiles, regions)
    if places.are_several:
        raise CommandError(
            f"`{ctx.info_name}` works in one account and Region: give one --profile and one --region. "
            "`advise`, `scan`, `status`, `report`, `pause`, `resume` and `restore` take several.",
            Exit.BAD_INPUT,
        )
    return places.connections[0]


def world_of(ctx: typer.Context) -> World:
    return ctx.find_object(World) or World(sessions.open_session, SystemClock())


class Places:
    """Every pair of profile and Region. With only one place, work runs on this thread and errors are raised at once."""

    def __init__(self, ctx: typer.Context, profiles: Names, regions: Names) -> None:
        self._world, self._configured = world_of(ctx), sessions.configured_profiles()
        self._profiles, self._regions = _split(profiles, self._configured), _split(regions)
        self._connections: list[Connection] | None = None
        self.clock = self._world.clock
        # By what was typed, not by what it leads to, so that a script knows which form of output it will get.
        self.are_several = len(self._profiles) > 1 or len(self._regions) > 1
        self.failures: list[Failure] = []
        self.stop = Event()  # set by Ctrl-C

    def __str__(self) -> str:
        """The place's name, or with several, a count of the places where nothing has failed."""
        if not self.are_several:
            return str(self.connections[0])
        count = len(self.connections)
        return f"{count:,} of {self._counted(count + len(self.failures))}" if self.failures else self._counted(count)

    @property
    def noun(self) -> str:
        """What to call a place: whatever the user named several of."""
        if len(self._profiles) > 1 and len(self._regions) > 1:
            return "account-Region pair"
        return "profile" if len(self._profiles) > 1 else "Region"

    def _counted(self, number: int) -> str:
        return text.count(number, self.noun)

    def about(self, place: Place, sentence: str) -> str:
        return place.about(sentence) if self.are_several else sentence

    @property
    def connections(self) -> list[Connection]:
        """A connection for each place where nothing has failed. The first use signs in."""
        if self._connections is None:
            first = self._profiles[0], self._regions[0]
            self._connections = self._connect() if self.are_several else [self._world.sign_in(*first)]
        failed = {failure.place for failure in self.failures}
        return [connection for connection in self._connections if connection.place not in failed]

    def each(
        self, work: Callable[[Connection], Result], description: str, *, is_change: bool = False
    ) -> dict[Place, Result]:
        """Run `work` in each place, and return the results. A place that fails joins `failures`, and drops out."""
        connections, results = self.connections, {}
        if not self.are_several:
            return {connection.place: work(connection) for connection in connections}
        futures = side_by_side(work, connections, description, self.stop, is_change=is_change)
        for connection, future in zip(connections, futures, strict=True):
            if error := _error_of(future):
                self.failures.append(Failure(connection.place, error))
            else:
                results[connection.place] = future.result()
        return results

    def answer(
        self, documents: Mapping[Place, Json], totals: Json, lines: Sequence[str], needs_attention: bool = False
    ) -> Answer:
        """The answer. One place's JSON is given as it is; several are listed, with `totals` and the failures."""
        if not self.are_several:
            [document] = documents.values()
            return Answer(document, lines, needs_attention)
        document = {
            "places": [place._asdict() | each for place, each in documents.items()],
            "failures": [
                place._asdict() | {"error": str(error), "exit_code": error.exit_code} for place, error in self.failures
            ],
            "totals": totals,
        }
        return Answer(document, lines, needs_attention, self.failure)

    @property
    def failure(self) -> CommandError | None:
        """How the command ends, if any place has failed."""
        if not self.failures:
            return None
        codes = {failure.error.exit_code for failure in self.failures}
        if self.stop.is_set():
            code = Exit.INTERRUPTED
        elif self.connections:
            code = Exit.PARTIAL
        else:
            code = codes.pop() if len(codes) == 1 else Exit.AWS
        return CommandError(f"{self._counted(len(self.failures))} did not finish:", code, list(self.causes()))

    def causes(self) -> Iterator[str]:
        """Each cause and its fix once, under the places that it stopped."""
        stopped = defaultdict(list)
        for place, error in self.failures:
            stopped[printable(str(error))].append(place)
        for cause, places in stopped.items():
            yield from (f"  {place.options}" for place in places)
            yield paragraph(cause, "    ")

    def _connect(self) -> list[Connection]:
        """Sign in, and return a connection for each place. Of two profiles for the same place, the first is used."""
        found: dict[tuple[str, str], Connection] = {}
        for profile, future in self._sign_in_to_all().items():
            if error := _error_of(future):
                self.failures += [Failure(Place(profile, None, region), error) for region in self._regions]
                continue
            for connection in future.result():
                found.setdefault((connection.account, connection.region), connection)
        return list(found.values())

    def _sign_in_to_all(self) -> dict[str | None, Future[list[Connection]]]:
        """Each profile's connections. Most profiles sign in concurrently.

        A profile that may prompt signs in alone. So does an SSO session's first profile, which may renew its token.
        """
        futures: dict[str | None, Future[list[Connection]]] = {}
        sso_sessions = {None}
        for profile in self._profiles:
            settings = sessions.sign_in_settings(profile, self._configured)
            if "mfa_serial" in settings and profile:  # botocore's question names only the device
                typer.echo(f"Signing in to {printable(profile)}.", err=True)
            may_ask = "mfa_serial" in settings or "credential_process" in settings
            if may_ask or settings.get("sso_session") not in sso_sessions:
                sso_sessions.add(settings.get("sso_session"))
                futures[profile] = future = Future[list[Connection]]()
                try:
                    future.set_result(self._connect_profile(profile))
                except Exception as error:
                    future.set_exception(error)
        rest = [profile for profile in self._profiles if profile not in futures]
        futures |= zip(rest, side_by_side(self._connect_profile, rest, "Signing in", self.stop), strict=True)
        if self.stop.is_set():
            raise KeyboardInterrupt
        return {profile: futures[profile] for profile in self._profiles}

    def _connect_profile(self, profile: str | None) -> list[Connection]:
        """The profile's connection to each Region. They share one sign-in, so that an MFA code is asked for once."""
        first = self._sign_in(profile)
        return [
            first if region in (None, first.region) else self._world.move(first, region) for region in self._regions
        ]

    def _sign_in(self, profile: str | None) -> Connection:
        """Sign in through the first Region whose STS answers, so that a Region that is down does not block the rest."""
        *earlier, last = self._regions
        for region in earlier:
            try:
                return self._world.sign_in(profile, region)
            except _REGIONAL_ERRORS:
                continue
        return self._world.sign_in(profile, last)


def _split(values: Names, whole: Collection[str] = ()) -> list[str | None]:
    """Split `values` at commas and line ends, without repeats. Values in `whole` are not split.

    An empty value is kept, so that it cannot pass for the default. With no values, returns [None].
    """
    names: list[str | None] = []
    for value in values or ():
        parts = [] if value in whole else [part.strip() for part in re.split(r"[,\n]", value)]
        names += [part for part in parts if part] or [value]
    return list(dict.fromkeys(names)) or [None]


def _error_of(future: Future[Result]) -> CommandError | None:
    if future.cancelled():
        return CommandError("Ctrl-C came before it was begun.", Exit.INTERRUPTED)
    if not future.done():
        return CommandError("Ctrl-C came while it was under way.", Exit.INTERRUPTED)
    if not isinstance(error := future.exception(), Exception):
        return None
    unexpected = text.sentences(f"Unexpected {error!r}.", "Run the command there alone for the traceback.")
    return explain(error) or CommandError(unexpected, Exit.AWS)
