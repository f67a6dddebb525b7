"""Throttling and cost, side by side."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bench.comparison import GUARDS, Score
from throttle_guard_cli.report.chart import INK, MUTED, STYLE, THROTTLED
from throttle_guard_sim.simulation import Controller


def draw(scores: dict[Controller, Score], path: Path) -> None:
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(8, 2.4), layout="constrained")
        shares, costs = figure.subplots(1, 2, sharey=True)
        names = list(scores)[::-1]
        weight = [1 if name in GUARDS else 0.45 for name in names]
        bars = shares.barh(names, [scores[n].throttled_share for n in names], color=[(THROTTLED, w) for w in weight])
        shares.bar_label(bars, fmt="{:.2%}", padding=3, color=INK)
        shares.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        bars = costs.barh(names, [scores[n].cost_usd for n in names], color=[(MUTED, w) for w in weight])
        costs.bar_label(bars, fmt="${:,.0f}", padding=3, color=INK)
        for axes, title in ((shares, "Mean share throttled"), (costs, "Total cost")):
            axes.set_title(f"{title} (simulated)", loc="left", fontsize=10, fontweight="bold")
            axes.set_xmargin(0.15)
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
