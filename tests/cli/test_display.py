from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from throttle_guard_cli.display import chart, html
from throttle_guard_cli.display.page import Chart, Event, HtmlPage, Kind, Outcome, Panel, Point, Section, Timeline
from throttle_guard_cli.display.terminal import print_section

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

START = 1_799_020_800  # 2027-01-04
MARKUP = r"</svg><script>x</script> [/bold] :smile: $\frac$ {{ 1 }} &amp;"


class Written(HTMLParser):
    def __init__(self, page, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        html.write_page(page, path)
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def steady(minutes):
    return [Point(START + 60 * minute, 100, 0, 200) for minute in range(minutes)]


def labels(points, inches=chart.WIDE_INCHES):
    drawn = ElementTree.fromstring(chart.svg(Chart("", [Panel("", points)]), inches))
    return [element.text for element in drawn.findall(".//{*}text")]


def test_text_stays_text_and_the_page_fetches_nothing(tmp_path, capsys):
    events = [Event(START, Kind.CHANGE, MARKUP), Event(START, Kind.PAGE, MARKUP, MARKUP)]
    charts = [Chart(MARKUP, [Panel(MARKUP, steady(5), events)])]
    section = Section(MARKUP, MARKUP, [Outcome(MARKUP, 1, 0, 0, 0)], charts, [Timeline(MARKUP, events)], [MARKUP])
    written = Written(HtmlPage(MARKUP, MARKUP, [section]), tmp_path / "a.html")
    assert written.text.count(MARKUP) == 14  # the page's title, and the panel's label, are there twice
    assert written.tags.isdisjoint({"script", "link", "img"})
    assert {link[0] for link in written.links} == {"#"}
    print_section(Section(MARKUP, MARKUP, timelines=section.timelines, notes=section.notes))
    assert capsys.readouterr().out.count(MARKUP) == 7


def test_a_long_report_is_bounded_and_says_what_it_leaves_out(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(html, "MAX_CHARTS", 1)
    events = [Event(START + 600 * n, Kind.MESSAGE, f"message {n}.", "line\n" * 100) for n in range(2000)]
    charts = [Chart("orders", [Panel("", steady(14 * 1440))])] * 3
    section = Section("", charts=charts, timelines=[Timeline("", events)])
    written = Written(HtmlPage("", "", [section]), tmp_path / "a.html")
    assert (tmp_path / "a.html").stat().st_size < 400_000
    for words in ("worst minute of every 42", "2 of 3 charts left", "1,801 events left", "41 lines left", "1999."):
        assert words in written.text
    print_section(section)
    shown = capsys.readouterr().out
    assert shown.count("\n") < 70
    for words in ("Jan 04 00:00:00  message  message 0.", "1,961 events left out", "message 1999.", "81 lines left"):
        assert words in shown


def test_a_messages_words_are_folded_and_its_commands_are_not(capsys):
    command = "aws dynamodb update-table" + " --option value" * 20
    event = Event(START, Kind.PAGE, "subject", f"{'word ' * 30}\n\nOr:\n    {command}")
    print_section(Section("", timelines=[Timeline("", [event])]))

    *_, folded, empty, lead, pasted, _ = capsys.readouterr().out.splitlines()
    assert [folded, empty, lead, pasted] == ["    " + " ".join(["word"] * 7), "", "    Or:", f"        {command}"]


def test_a_spike_of_one_minute_survives_in_a_chart_of_two_weeks():
    points = steady(14 * 1440)
    points[12_345] = points[12_345]._replace(demand=5000, throttled=4800)
    assert "6k" in labels(points)


def test_a_limit_far_above_the_load_does_not_flatten_it():
    assert "100" in labels([point._replace(limit=40_000) for point in steady(60)])


@pytest.mark.parametrize("inches", [chart.WIDE_INCHES, chart.NARROW_INCHES])
@pytest.mark.parametrize("minutes", [0, 1, 3, 59, 200, 1440, 3000, 5000, 44640])
def test_any_length_of_time_can_be_drawn(minutes, inches):
    assert any(label.endswith("UTC") for label in labels(steady(minutes), inches)) == bool(minutes)


@pytest.mark.parametrize(("throttled", "share"), [(0, "0.00%"), (1, "<0.01%"), (250_000, "25.00%")])
def test_a_few_throttles_do_not_look_like_none(throttled, share):
    assert Outcome("guard", 1_000_000, throttled, 0, 0).cells["Throttled"] == share


def test_checking_a_path_leaves_it_as_it_was(tmp_path):
    (tmp_path / "old.html").write_text("earlier")
    html.check_writable(tmp_path / "old.html")
    html.check_writable(tmp_path / "new.html")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.html": "earlier"}
