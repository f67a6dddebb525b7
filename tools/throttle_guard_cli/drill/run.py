"""Asks, runs the trials side by side, and reports."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import typer

from throttle_guard.context import Context
from throttle_guard.core import text
from throttle_guard.core.config import OFF
from throttle_guard.core.durations import MINUTE
from throttle_guard.names import TAG_KEY
from throttle_guard_cli.confirmation import confirm
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.drill.cost import most_usd
from throttle_guard_cli.drill.links import LINKS, Chain, State, Verdict, longest_seconds
from throttle_guard_cli.drill.load import ROUNDS_PER_SECOND, Load
from throttle_guard_cli.drill.measurements import Measurements, measure
from throttle_guard_cli.drill.plan import PREFIX, Plan, choose
from throttle_guard_cli.drill.probe import Probe
from throttle_guard_cli.drill.scratch import PATIENCE_SECONDS, Scratch
from throttle_guard_cli.output import Answer, Json, iso, side_json
from throttle_guard_cli.presence import absence
from throttle_guard_cli.status.reading import read_status

LOOK_SECONDS = 15
HOW_TO_OPT_IN = f'To test everything, add "{PREFIX}-*" = "reversible" under [tables], deploy, and drill again.'


def drill(connection: Connection, yes: bool) -> Answer:
    context = connection.deployed_context()
    plan, problems = choose(context.config), read_status(connection).problems
    if obstacle := _obstacle(connection, context, plan):
        return _report(connection, plan, [], [*problems, f"Nothing was created: {obstacle}"], [], Measurements())
    typer.echo("\n".join([*_briefing(connection, context, plan), *problems]), err=True)
    confirm("Start the drill?", yes)

    say = partial(_say, context)
    scratch = Scratch(context, plan, say)
    with scratch.created():
        context.clock.sleep(-context.clock.now() % MINUTE)  # a part of a minute would look like a micro-burst
        chains = [Chain(context, plan.profile, trial, scratch.describe) for trial in plan.trials]
        probe = Probe(context, plan)
        _follow(context, chains, probe, say)
        problems = read_status(connection).problems
    return _report(connection, plan, chains, problems, scratch.left, measure(probe, chains))


def _obstacle(connection: Connection, context: Context, plan: Plan) -> str | None:
    account = context.ledger.account()
    if not connection.deployment or absence(connection, account):
        return "the guard's functions are not running."
    if account.paused:
        return "the guard is paused. Run `throttle-guard resume` first."
    if plan.profile == OFF:
        return f"[tables] switches the drill's tables off. {HOW_TO_OPT_IN}"
    return None


def _briefing(connection: Connection, context: Context, plan: Plan) -> Iterator[str]:
    yield f"The drill creates these tables in {connection}, loads them, and deletes them:"
    yield from (f"  {name}" for name in plan.names)
    by_tag = f", by the tag {TAG_KEY}={plan.tag}" if plan.tag else ""
    yield f'It throttles the first two. Their profile is "{plan.profile.name}"{by_tag}.'
    longest = text.duration(2 * PATIENCE_SECONDS + MINUTE + max(map(longest_seconds, LINKS)))
    yield f"It takes about 10 minutes, {longest} at worst, and costs under {text.usd(most_usd(context.config))}."
    if all(trial.remedy in plan.profile.remedies for trial in plan.trials):
        yield "Subscribers get real messages, and a page if the guard cannot make a change."
    else:
        yield "Subscribers get real messages, and may be PAGED, since that profile cannot end the throttling."
        yield HOW_TO_OPT_IN


def _say(context: Context, line: str) -> None:
    with suppress(OSError):  # the clean-up has to outlive its terminal
        typer.echo(f"{text.when(context.clock.now(), context.clock.now())}  {line}", err=True)


def _follow(context: Context, chains: list[Chain], probe: Probe, say: Callable[[str], None]) -> None:
    clock = context.clock

    def note_throttle(chain: Chain) -> None:
        chain.note_throttle()
        probe.throttles[chain.trial].expect(1, clock.now())

    loads = {chain: Load(context, chain.trial, partial(note_throttle, chain)) for chain in chains}
    say("Sending requests. Burst credit should last about two minutes, and the metrics take a few more.")
    look_at = clock.now() + LOOK_SECONDS
    while not (all(chain.is_settled for chain in chains) and probe.is_done):
        next_round_at = clock.now() + 1 / ROUNDS_PER_SECOND
        probe.advance()
        for chain, load in loads.items():
            if chain.needs_load:
                load.send_round()
        if clock.now() >= look_at:
            for chain in chains:
                for name, verdict in chain.advance().items():
                    say(f"{chain.trial}: {name} {verdict.state}")
            look_at = clock.now() + LOOK_SECONDS
        clock.sleep(max(0, next_round_at - clock.now()))


def _report(
    connection: Connection,
    plan: Plan,
    chains: list[Chain],
    problems: list[str],
    left: list[str],
    measured: Measurements,
) -> Answer:
    broken, unproven = _links_in(State.BROKEN, chains), _links_in(State.UNPROVEN, chains)
    passed = not (broken or problems)
    lines = []
    for chain in chains:
        lines += [f"{str(chain.trial).capitalize()}, on {chain.trial.table}"]
        for name in LINKS:
            verdict, seconds = chain.verdicts[name], _seconds(chain, chain.verdicts[name])
            time = "" if seconds is None else f"+{seconds // MINUTE}:{seconds % MINUTE:02}"
            lines += [f"  {name:<10}{verdict.state:<12}{time:>6}  {verdict.detail}".rstrip()]
        lines += [""]
    block = measured.block() if chains else []
    if block:
        lines += ["What it measured of AWS. Save this block as a file, for `simulate --aws` and `replay --aws`:", ""]
        lines += [*block, ""]
    diagnosed = sum(chain.verdicts["diagnosis"].state == State.OK for chain in chains)
    if passed and diagnosed < len(chains):
        lines += [
            f"The drill found nothing broken in {connection}, but DynamoDB throttled too little to prove "
            f"{len(chains) - diagnosed} of its {len(chains)} trials."
        ]
    elif passed:
        lines += [f"The drill passed in {connection}. Check that messages about these tables have reached you."]
    elif broken:
        lines += [f"The drill failed in {connection}. Broken: {', '.join(broken)}."]
    else:
        lines += [f"The drill failed in {connection}."]
    lines += [f"  {problem}" for problem in problems]
    if "change" in unproven:
        has_proved_a_change = any(chain.verdicts["change"].at for chain in chains)
        scope = "some changes" if has_proved_a_change else "only detection and messages"
        lines += [f"It tested {scope}. {HOW_TO_OPT_IN}"]
    if left:
        lines += ["To finish the clean-up, run:", *(f"  {command}" for command in left)]
    document = {
        "account": connection.account,
        "region": connection.region,
        "passed": passed,
        "profile": plan.profile.name,
        "broken": broken,
        "unproven": unproven,
        "problems": problems,
        "clean_up_commands": left,
        "trials": [_trial_json(chain) for chain in chains],
        "measured": measured.figures,
        "unmeasured": measured.unmeasured,
        "aws_block": "\n".join(block) or None,
    }
    return Answer(document, lines, not passed or bool(left))


def _links_in(state: State, chains: list[Chain]) -> list[str]:
    """The links that are in `state` in any trial."""
    return [name for name in LINKS if any(chain.verdicts[name].state == state for chain in chains)]


def _seconds(chain: Chain, verdict: Verdict) -> int | None:
    """The seconds from the trial's first throttled request to the verdict, or None if either time is unknown."""
    return round(verdict.at - chain.throttled_at) if verdict.at and chain.throttled_at else None


def _trial_json(chain: Chain) -> Json:
    links = {}
    for name in LINKS:
        verdict = chain.verdicts[name]
        seconds = _seconds(chain, verdict)
        links[name] = {"state": verdict.state, "time": iso(verdict.at), "seconds": seconds, "detail": verdict.detail}
    return {"table": chain.trial.table, **side_json(chain.trial.side), "cause": chain.trial.cause, "links": links}
