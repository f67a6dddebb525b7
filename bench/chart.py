"""Throttling and cost, side by side."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bench.comparison import Score
from bench.contenders import Contender
from throttle_guard_cli.display.chart import INK, MUTED, STYLE, THROTTLED


def draw(scores: dict[Contender, Score], path: Path) -> None:
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(8.4, 3.8), layout="constrained")
        shares, costs = figure.subplots(1, 2, sharey=True)
        rows = list(scores)[::-1]  # bars are drawn from the bottom up
        labels = [row.description for row in rows]
        opacities = [1 if row.config else 0.45 for row in rows]
        colors = [(THROTTLED, opacity) for opacity in opacities]
        bars = shares.barh(labels, [scores[row].throttled_share for row in rows], color=colors)
        shares.bar_label(bars, fmt="{:.2%}", padding=3, color=INK)
        shares.xaxis.set_major_formatter(PercentFormatter(1, decimals=None))
        colors = [(MUTED, opacity) for opacity in opacities]
        bars = costs.barh(labels, [scores[row].cost_by_the_hour_usd for row in rows], color=colors)
        costs.bar_label(bars, fmt="${:,.0f}", padding=3, color=INK)
        for axes, title in ((shares, "Mean share throttled"), (costs, "Total cost, by the hour")):
            axes.set_title(f"{title} (simulated)", loc="left", fontsize=10, fontweight="bold")
            axes.set_xmargin(0.2)
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
