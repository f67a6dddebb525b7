"""Writes a page as one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
from jinja2 import Environment, PackageLoader, StrictUndefined

from throttle_guard_cli.display.page import HtmlPage, abridged
from throttle_guard_cli.failures import CommandError, Exit

MAX_CHARTS = 12
MAX_EVENTS = 200
MAX_BODY_LINES = 60
MAX_ROWS = 50


def check_writable(path: Path) -> None:
    """Raise CommandError if the report could not be written. Call this before slow work. An existing file is kept."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise CommandError(f"{path}: a report's name must end in .html", Exit.BAD_INPUT)
    with _explained(path):
        is_new = not path.exists()
        path.open("a").close()
        if is_new:
            path.unlink()


def write_page(page: HtmlPage, path: Path) -> None:
    from throttle_guard_cli.display import chart  # matplotlib takes most of a second to import

    templates = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["abridged"] = abridged
    limits = {"max_charts": MAX_CHARTS, "max_events": MAX_EVENTS, "max_body_lines": MAX_BODY_LINES}
    html = templates.get_template("page.html.jinja").render(page=page, drawing=chart, max_rows=MAX_ROWS, **limits)
    with _explained(path):
        path.write_text(html, encoding="utf-8", errors="replace")
    typer.echo(f"Wrote {path}", err=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CommandError(f"{path}: cannot write the report: {error.strerror}", Exit.BAD_INPUT) from error
