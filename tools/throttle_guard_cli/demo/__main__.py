"""Draws the chart of the README and the guide: `python -m throttle_guard_cli.demo > docs/images/demo.svg`."""

from dataclasses import replace

from throttle_guard_cli.demo import INCIDENTS, play_incident
from throttle_guard_cli.display.chart import svg
from throttle_guard_cli.playing import WITH_AND_WITHOUT

section = play_incident(INCIDENTS[0], WITH_AND_WITHOUT)
[chart] = section.charts
panels = [
    replace(panel, label=f"{panel.label}: {outcome.cells['Throttled']} of writes throttled (simulated)")
    for panel, outcome in zip(chart.panels, section.comparison, strict=True)
]
print(svg(replace(chart, panels=panels)), end="")
