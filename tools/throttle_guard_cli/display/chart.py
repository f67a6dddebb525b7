"""Draws a chart as SVG."""

import io
import math
import re
from collections.abc import Sequence
from datetime import UTC
from itertools import cycle

import matplotlib
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard_cli.display.page import Chart, Kind, Panel, Point, Scatter

WIDE_INCHES = 9.6
NARROW_INCHES = 3.9
MAX_STEPS = 480
MAX_LIMIT_OVER_DEMAND = 4  # a limit that is higher still would flatten the load, so it runs off the chart
LEAST_SHARE_DRAWN = 0.0001  # above this, each step of the scale is ten times the last
INK, MUTED, SERVED, THROTTLED = "#1c2530", "#5b6673", "#b3cde6", "#d9483b"
MARKS = {
    Kind.DIAGNOSIS: ("o", "#b26a00"),
    Kind.CHANGE: ("^", "#1f62b5"),
    Kind.RESTORE: ("v", "#1d7f4e"),
    Kind.OWNER: ("s", "#7a4bb3"),
}
STYLE = {
    "axes.edgecolor": "#c5ccd4",
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.h_pad": 0.08,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "throttle-guard",  # so that the same chart gives the same bytes
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.left": False,
}
DATE_FORMATS = {  # for ticks that are years, months, days, hours, minutes and seconds apart
    "formats": ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S"],
    "zero_formats": ["%Y", "%b", "%b %d", "%b %d", "%H:%M", "%H:%M:%S"],
    "offset_formats": ["UTC", "%Y, UTC", "%Y, UTC", "%Y-%m-%d, UTC", "%Y-%m-%d, UTC", "%Y-%m-%d, UTC"],
}


def minutes_per_step(chart: Chart) -> int:
    return max(1, *(math.ceil(len(panel.points) / MAX_STEPS) for panel in chart.panels))


def step_note(chart: Chart) -> str:
    """What one step of the chart stands for, in words. Empty if a step is a single minute."""
    step, minutes = minutes_per_step(chart), chart.period_seconds // MINUTE
    if minutes == 1:
        return f"the worst minute of every {step}" if step > 1 else ""
    return f"the worst {minutes}-minute average of every {step}" if step > 1 else f"{minutes}-minute averages"


def svg(chart: Chart, inches: float = WIDE_INCHES) -> str:
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(inches, 0.7 + 1.8 * len(chart.panels)), layout="constrained")
        column = figure.subplots(len(chart.panels), sharex=True, sharey=True, squeeze=False)[:, 0]
        for axes, panel in zip(column, chart.panels, strict=True):
            _draw(axes, panel, minutes_per_step(chart), chart.period_seconds)
        _scale(column[-1], [point for panel in chart.panels for point in panel.points], inches)
        keys = {handle.get_label(): handle for axes in column for handle in axes.get_legend_handles_labels()[0]}
        columns = int(inches / 0.95)
        figure.legend(handles=keys.values(), loc="outside lower center", ncols=columns, frameon=False, columnspacing=1)
        figure.supylabel("units a second", fontsize=9, color=MUTED)
        return _as_svg(figure)


def scatter_svg(scatter: Scatter, inches: float = WIDE_INCHES) -> str:
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(inches, 3.4), layout="constrained")
        axes = figure.subplots()
        for group, (marker, color) in zip(dict.fromkeys(dot.group for dot in scatter.dots), cycle(MARKS.values())):
            places = [(dot.usd_per_month, dot.throttled_share) for dot in scatter.dots if dot.group == group]
            axes.plot(*zip(*places, strict=True), marker, color=color, label=group, alpha=0.75, clip_on=False)
        for dot in (each for each in scatter.dots if each.label):
            place, ring = (dot.usd_per_month, dot.throttled_share), {"markersize": 13, "fillstyle": "none"}
            axes.plot(*place, "o", color=INK, clip_on=False, **ring)  # type: ignore[arg-type]
            axes.annotate(dot.label, place, xytext=(0, 10), textcoords="offset points", ha="center", weight="bold")
        axes.set_yscale("symlog", linthresh=LEAST_SHARE_DRAWN, linscale=0.5)
        axes.set_ylim(0, min(1, 10 * max(LEAST_SHARE_DRAWN, *(dot.throttled_share for dot in scatter.dots))))
        axes.set_xlim(0, 1.1 * max(1, *(dot.usd_per_month for dot in scatter.dots)))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.xaxis.set_major_formatter("${x:,.0f}")
        axes.xaxis.set_major_locator(MaxNLocator(int(inches), integer=True))
        axes.set_xlabel("a month", color=MUTED)
        axes.set_ylabel("throttled", color=MUTED)
        axes.grid(axis="y", color="#e6e9ed")
        figure.legend(loc="outside lower center", ncols=int(inches / 1.9), frameon=False)
        return _as_svg(figure)


def _as_svg(figure: Figure) -> str:
    file = io.StringIO()
    figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # Drop the XML prologue, and the group IDs, which repeat from chart to chart, so that the SVG can be inlined.
    return re.sub(r'<g id="[^"]*"', "<g", "<svg" + file.getvalue().partition("<svg")[2])


def _draw(axes: Axes, panel: Panel, step: int, period_seconds: int) -> None:
    axes.set_title(panel.label, loc="left", fontsize=10, fontweight="bold")
    axes.grid(axis="y", color="#e6e9ed")
    axes.set_axisbelow(True)
    if not panel.points:
        axes.set_axis_off()
        axes.text(0.5, 0.5, "No data", ha="center", color=MUTED, transform=axes.transAxes)
        return
    stretches = [panel.points[first : first + step] for first in range(0, len(panel.points), step)]
    worst = [max(stretch, key=lambda point: (point.throttled, point.demand)) for stretch in stretches]
    edges = [stretch[0].at / DAY for stretch in stretches] + [(panel.points[-1].at + period_seconds) / DAY]
    served = [point.demand - point.throttled for point in worst]
    axes.stairs(served, edges, fill=True, color=SERVED, label="served")
    demand = [point.demand for point in worst]
    axes.stairs(demand, edges, baseline=served, fill=True, color=THROTTLED, label="throttled")
    if any(point.limit for point in worst):
        limits = [point.limit or math.nan for point in worst]
        axes.stairs(limits, edges, baseline=None, color=INK, lw=1.2, label="limit")
    at_the_top = axes.get_xaxis_transform()
    for kind, (marker, color) in MARKS.items():
        one_a_step = {mark.at // (step * period_seconds): mark.at / DAY for mark in panel.marks if mark.kind == kind}
        if days := list(one_a_step.values()):
            heights = [0.95 if kind == Kind.DIAGNOSIS else 0.88] * len(days)  # a change often follows at once
            axes.plot(days, heights, marker, color=color, label=kind, transform=at_the_top, clip_on=False)


def _scale(axes: Axes, points: Sequence[Point], inches: float) -> None:
    peak = max((point.demand for point in points), default=0) or 1
    limits = [point.limit for point in points if point.limit and point.limit <= MAX_LIMIT_OVER_DEMAND * peak]
    axes.set_ylim(0, 1.25 * max([peak, *limits]))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(EngFormatter(sep="") if peak >= 4 else "{x:g}")
    axes.set_xmargin(0)
    locator = AutoDateLocator(UTC, minticks=int(inches / 2) + 1, maxticks=int(inches) + 4)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    formatter = ConciseDateFormatter(locator, UTC, **DATE_FORMATS)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(formatter)
