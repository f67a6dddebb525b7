"""DynamoDB's condition expressions, as far as the ledger uses them. Each is parsed once."""

import operator
import re
from collections import deque
from collections.abc import Callable
from decimal import Decimal
from functools import cache

from throttle_guard_sim.cloud.account import Json

COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TOKEN = re.compile(r"[#:]?\w+|[<>=]+|\S")

Condition = Callable[[Json, Json], bool]  # of an item, and of the request that has the expression's names and values


def attribute_name(word: str, request: Json) -> str:
    return str(request["ExpressionAttributeNames"][word]) if word.startswith("#") else word


@cache
def condition(expression: str) -> Condition:
    tokens = deque(_TOKEN.findall(expression))
    try:
        parsed = _alternatives(tokens)
        if not tokens:
            return parsed
    except (LookupError, ValueError):
        pass
    raise NotImplementedError(f"The expression {expression} is not simulated")


def _alternatives(tokens: deque[str]) -> Condition:
    parts = [_requirements(tokens)]
    while _skip(tokens, "OR"):
        parts.append(_requirements(tokens))
    return lambda item, request: any(part(item, request) for part in parts)


def _requirements(tokens: deque[str]) -> Condition:
    parts = [_term(tokens)]
    while _skip(tokens, "AND"):
        parts.append(_term(tokens))
    return lambda item, request: all(part(item, request) for part in parts)


def _term(tokens: deque[str]) -> Condition:
    if _skip(tokens, "("):
        inner = _alternatives(tokens)
        if not _skip(tokens, ")"):
            raise ValueError
        return inner
    match [tokens.popleft() for _ in range(3)]:
        case ["attribute_not_exists", "(", word] if _skip(tokens, ")"):
            return lambda item, request: attribute_name(word, request) not in item
        case [word, sign, placeholder] if sign in COMPARISONS and placeholder.startswith(":"):
            return lambda item, request: _compare(
                item.get(attribute_name(word, request), {}), sign, request["ExpressionAttributeValues"][placeholder]
            )
    raise ValueError


def _skip(tokens: deque[str], token: str) -> bool:
    """Takes the next token if it is this one."""
    return bool(tokens and tokens[0] == token and tokens.popleft())


def _compare(stored: Json, sign: str, given: Json) -> bool:
    """A missing attribute, or one of another type, meets no comparison."""
    [(kind, value)] = given.items()
    read = Decimal if kind == "N" else str
    return kind in stored and bool(COMPARISONS[sign](read(stored[kind]), read(value)))
