"""Evaluates the `# expect:` lines of a scenario, and shows the values behind one that fails."""

import ast
from contextlib import suppress
from pprint import pformat
from textwrap import indent

PREFIX = "# expect: "
MOST_LINES = 60  # of one value


def expectations_in(path):
    return [line.removeprefix(PREFIX) for line in path.read_text().splitlines() if line.startswith(PREFIX)]


def failure(expectation, facts):
    """None if `expectation` is true of `facts`. Otherwise the line, and under it each value that it compared."""
    with suppress(IndexError, ValueError):  # the first, or the highest, of changes that were never made
        if eval(expectation, dict(facts)):
            return None
    operands = dict.fromkeys(map(ast.unparse, _operands(ast.parse(expectation, mode="eval").body)))
    return "\n".join([PREFIX + expectation, *(indent(f"{each} = {_shown(each, facts)}", "    ") for each in operands)])


def _operands(node):
    """The expressions whose values explain the value of `node`."""
    match node:
        case ast.BoolOp(values=parts):
            for part in parts:
                yield from _operands(part)
        case ast.UnaryOp(op=ast.Not(), operand=part):
            yield from _operands(part)
        case ast.Compare(left=left, comparators=others):
            for side in (left, *others):
                if not _is_literal(side):
                    yield side
                    yield from _inputs(side)
        case _:
            yield node
            yield from _inputs(node)


def _inputs(node):
    """What a figure was worked out from: the sides of arithmetic, or the items that were counted or searched."""
    match node:
        case ast.BinOp(left=left, right=right):
            for side in (left, right):
                if not _is_literal(side):
                    yield side
        case ast.Call(func=ast.Name("all" | "any" | "len" | "max" | "min" | "sum"), args=[items]):
            if isinstance(items, ast.GeneratorExp | ast.ListComp | ast.SetComp):
                yield from _compared_for_each(items)
            else:
                yield items


def _compared_for_each(loop):
    """For `n["event"] == "left" for n in sent`, the list `[n["event"] for n in sent]`."""
    for operand in _operands(loop.elt):
        yield ast.ListComp(operand, loop.generators)


def _is_literal(node):
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def _shown(expression, facts):
    try:
        value = eval(expression, dict(facts))
    except (IndexError, ValueError) as error:
        return f"({type(error).__name__}: {error})"
    lines = pformat(value, width=110, sort_dicts=False).splitlines()
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"({len(lines) - MOST_LINES} more lines)"]
    return "\n".join(lines)
