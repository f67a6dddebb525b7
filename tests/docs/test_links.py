import re

import pytest

from tests.docs import manual
from tests.docs.manual import PAGES, ROOT

SOURCES = (
    "*.toml",
    "bench/**/*.py",
    "examples/*.*",
    "functions/**/*.py",
    "infra/**/*.py",
    "tools/**/*.py",
    "tests/**/*.py",
)


def resolves(page, target):
    path, _, anchor = target.partition("#")
    file = (page.parent / path).resolve() if path else page
    return file.exists() and (not anchor or anchor in manual.anchors(file))


@pytest.mark.parametrize("page", PAGES, ids=manual.name)
def test_links_and_their_anchors_resolve(page):
    assert [target for target in manual.links(page) if not resolves(page, target)] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / target.partition("#")[0] for target in manual.links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) <= linked


def test_pages_that_the_code_names_exist():
    named = [
        (manual.name(file), page)
        for pattern in SOURCES
        for file in ROOT.glob(pattern)
        for page in re.findall(r"(?<![\w/])(?:docs|contract)/[\w/-]+\.md", file.read_text(encoding="utf-8"))
    ]
    assert named
    assert [(file, page) for file, page in named if not (ROOT / page).exists()] == []
