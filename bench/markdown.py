"""Writes tables as Markdown, and puts them into a page between its markers."""

import re
from collections.abc import Iterable, Mapping, Sequence


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], words: int = 1) -> str:
    """The first `words` columns align to the left."""
    alignments = "|" + "---|" * words + "--:|" * (len(headings) - words)
    first, *others = (f"| {' | '.join(map(str, cells))} |" for cells in (headings, *rows))
    return "\n".join([first, alignments, *others])


def with_blocks(page: str, blocks: Mapping[str, str]) -> str:
    """Each block replaces what stands between `<!-- NAME -->` and `<!-- end -->`. The page's other blocks stay."""

    def filled(found: re.Match[str]) -> str:
        return f"<!-- {found[1]} -->\n{blocks[found[1]]}\n<!-- end -->" if found[1] in blocks else found[0]

    return re.sub(r"<!-- ([\w-]+) -->\n.*?<!-- end -->", filled, page, flags=re.DOTALL)
