"""Reads the manual's pages as Markdown."""

import re
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("contract/*.md")])


def name(path):
    return str(path.relative_to(ROOT))


@cache
def tokens(page):
    """Block tokens, each followed by its inline ones."""
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def blocks(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def code_spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def links(page):
    targets = (token.attrGet("href") or token.attrGet("src") for token in tokens(page))
    return [target for target in targets if target and not target.startswith("https://")]


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    headings = (found[number + 1].content for number, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def terms(*names):
    """Every word that these pages set as code."""
    pages = [ROOT / "docs" / each for each in names]
    code = [piece for page in pages for piece in (*code_spans(page), *blocks(page, "text"))]
    return set(re.findall(r"[\w-]+", " ".join(code)))
